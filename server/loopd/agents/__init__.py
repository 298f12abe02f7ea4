"""Starting and talking to agent programs."""
