"""What a test expects, and whether an edit changed that."""
