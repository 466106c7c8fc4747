"""The step contract, the catalogue and the core step types."""
