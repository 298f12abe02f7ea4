"""Starting processes, keeping their output and ending them."""
