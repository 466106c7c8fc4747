"""Help for testing an application's workflows."""

from .harness import Harness

__all__ = ["Harness"]
