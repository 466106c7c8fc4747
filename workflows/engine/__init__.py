"""Starts, transitions, waits, schedules, the outbox and the sweep."""
