"""Work that follows Django's commit."""

import sys
from typing import Any

from stepwell.workflows.db.transaction import Action, perform


class _Hook:
    def __init__(self, action: Action) -> None:
        self._actions = [action]

    def __call__(self) -> None:
        actions, self._actions = self._actions, []
        perform(actions)


def after_commit(connection: Any, action: Action) -> None:
    """Outside a transaction, at once. One that is managed by hand has no such event."""
    if connection.in_atomic_block or connection.autocommit:
        connection.on_commit(_Hook(action))


def under_test(connection: Any) -> bool:
    """Also where no test database was made, and Django forbids the use of the real one."""
    utils = sys.modules.get("django.test.utils")
    return hasattr(getattr(utils, "_TestState", None), "saved_data") or in_test_case(connection)


def in_test_case(connection: Any) -> bool:
    return connection.in_atomic_block and any(map(_is_tests, connection.atomic_blocks))


def in_test_case_alone(connection: Any) -> bool:
    return connection.in_atomic_block and all(map(_is_tests, connection.atomic_blocks))


def settle(connection: Any) -> None:
    """A `TestCase` never commits, so what has left every block but its own counts as committed."""
    if in_test_case_alone(connection):
        for _, hook, _ in connection.run_on_commit[:]:
            if isinstance(hook, _Hook):
                hook()


def _is_tests(block: Any) -> bool:
    return getattr(block, "_from_testcase", False)
