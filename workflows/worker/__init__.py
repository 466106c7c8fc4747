"""Claiming visits, running them in slots, and committing their results."""
