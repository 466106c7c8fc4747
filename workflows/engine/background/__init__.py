"""The sweep, schedules and the outbox."""
