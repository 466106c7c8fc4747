"""`graph` and `schema`."""

import typer

commands = typer.Typer()
