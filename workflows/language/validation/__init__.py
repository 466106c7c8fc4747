"""Checking a graph: its structure when a draft is saved, and everything when it is published."""

from .lookup import ChildDefinition, Lookup, StepCatalogue
from .node_check import NodeCheck
from .publish import validate
from .report import InvalidGraph, Issue, Report
from .structure import check_structure

__all__ = [
    "ChildDefinition",
    "InvalidGraph",
    "Issue",
    "Lookup",
    "NodeCheck",
    "Report",
    "StepCatalogue",
    "check_structure",
    "validate",
]
