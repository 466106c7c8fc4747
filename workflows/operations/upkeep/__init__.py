"""Keeping the store healthy: checks, pruning, export and erasure."""
