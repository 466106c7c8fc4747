"""Commands on definitions and their versions."""

import typer

commands = typer.Typer()
