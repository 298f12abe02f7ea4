"""The Agent Client Protocol client. Importing anything in here is slow."""
