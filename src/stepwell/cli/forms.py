"""`forms`."""

import typer

commands = typer.Typer()
