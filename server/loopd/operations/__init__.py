"""A handler for each row of the registry."""
