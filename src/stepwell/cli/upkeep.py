"""`doctor`, `prune`, and the export and erasure of data."""

import typer

commands = typer.Typer()
