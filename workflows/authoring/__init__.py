"""Writing, checking and drawing definitions."""
