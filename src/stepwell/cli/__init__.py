"""The `stepwell` command. Each command imports the engine itself, so that `--help` is quick."""

import sys
from collections.abc import Sequence

from stepwell.api.startup import first_import


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status."""
    try:
        with first_import("stepwell.cli.run"):
            from .run import run

        return run(sys.argv[1:] if arguments is None else list(arguments))
    except KeyboardInterrupt:
        return 130
