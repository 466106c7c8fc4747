"""Limits across the fleet, which defer work and drop none."""
