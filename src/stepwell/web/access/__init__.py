"""Signing in, and the guards around every request."""
