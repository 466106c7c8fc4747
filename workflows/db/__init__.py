"""Connections, transactions, dialects, the clock and migrating."""
