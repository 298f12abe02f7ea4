"""What becomes of isolated work: its commits, and the pull requests that carry them."""
