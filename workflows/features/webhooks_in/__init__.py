"""Verified deliveries from other systems."""
