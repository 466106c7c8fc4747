"""`metrics`."""

import typer

commands = typer.Typer()
