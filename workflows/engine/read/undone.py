"""Work that could not be done, as callers read it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Refusal:
    id: str
    task: str
    task_id: str
    body: str  # the message's JSON: [args, kwargs, ...]
    code: str
    message: str
    refused_at: datetime


@dataclass(frozen=True)
class FailingDelivery:
    kind: str
    payload: dict[str, Any]
    attempts: int
    error: str
    due_at: datetime
    id: int
