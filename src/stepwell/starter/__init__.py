"""The files that `stepwell init` writes."""
