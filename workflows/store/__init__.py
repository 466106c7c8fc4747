"""The engine's own tables and queries."""
