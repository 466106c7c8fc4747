"""Definitions and their versions: drafts, publishing and syncing from files."""
