"""Telling people: templates, the inbox and channels."""
