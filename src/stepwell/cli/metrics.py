"""`metrics`."""

import sys

import typer

from . import output
from .options import App, AsJson, open_app

commands = typer.Typer()


@commands.command()
def metrics(context: typer.Context, as_json: AsJson = False, app: App = None) -> None:
    """Print the fleet's metrics in Prometheus's text format."""
    from stepwell.workflows.operations.observability.metrics import Metrics

    fleet = Metrics(open_app(context, app).runtime, tolerant=False)
    if as_json:
        samples = (sample for family in fleet.collect() for sample in family.samples)
        output.print_json([{"name": s.name, "labels": s.labels, "value": s.value} for s in samples])
    else:
        sys.stdout.write(fleet.text())
