"""Asking people to approve or reject."""
