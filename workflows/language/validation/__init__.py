"""Checking a graph: its structure when a draft is saved, and everything when it is published."""

from .lookup import ChildDefinition
from .node_check import NodeCheck
from .publish import validate
from .report import InvalidGraph, Issue, Report
from .structure import check_structure

__all__ = [
    "ChildDefinition",
    "InvalidGraph",
    "Issue",
    "NodeCheck",
    "Report",
    "check_structure",
    "validate",
]
