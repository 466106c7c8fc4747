"""Instances as callers read them."""
