"""`results`."""

import typer

commands = typer.Typer()
