"""The application behind the console's browser tests."""

from tests.console.steps import register

from .plain import journal, wf

register(wf, journal)
