"""Races and crashes, each forced at the moment that matters."""
