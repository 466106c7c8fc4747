"""Starting instances and emitting events."""
