"""Repairing, pruning and watching a running system, and who may."""
