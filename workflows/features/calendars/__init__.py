"""Owners' opening hours and the host's calendars."""
