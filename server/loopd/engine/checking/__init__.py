"""What a tree is worth."""
