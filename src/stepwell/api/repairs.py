"""The repairs of `wf.instances`, and `wf.instances.bulk`. `user` and `reason` are audited."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Unpack, get_args

from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.audit import By
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.start.calls import instance_key
from stepwell.workflows.engine.start.starts import find_definition
from stepwell.workflows.engine.state import operations
from stepwell.workflows.engine.state.operations import Children
from stepwell.workflows.language.arguments import Progress
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import plain_object
from stepwell.workflows.operations.repair import actions, bulk
from stepwell.workflows.operations.repair.bulk import Repaired
from stepwell.workflows.operations.repair.moves import Moved, Mover
from stepwell.workflows.store.instances import Instance

from .filters import Filtering, Filters
from .tenancy import Scoped

_ACTIVE, _FAILED = {"active": "true"}, {"status": "failed"}


class Repairs(Scoped):
    def cancel(
        self,
        instance_id: str,
        reason: str | None = None,
        *,
        children: Children = "awaited",
        user: object = None,
        session: Caller = None,
    ) -> None:
        """Cancel with the children that it waits for, or all. Raises `instance_not_cancellable`."""
        by, which = By.of(user, reason), _children(children)
        with self._locked(instance_id, session) as (tx, instance):
            actions.cancel(self.runtime, tx, instance, by, which)

    def retry(
        self,
        instance_id: str,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> None:
        """Run the failed step again with a fresh budget. Raises `instance_not_retryable`."""
        with self._locked(instance_id, session) as (tx, instance):
            actions.retry(self.runtime, tx, instance, By.of(user, reason))

    def pause(
        self,
        instance_id: str,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> bool:
        """A running handler finishes, and no other begins. False if it was paused already."""
        with self._locked(instance_id, session) as (tx, instance):
            return actions.pause(self.runtime, tx, instance, By.of(user, reason))

    def resume(
        self,
        instance_id: str,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> bool:
        """False if it was not paused."""
        with self._locked(instance_id, session) as (tx, instance):
            return actions.resume(self.runtime, tx, instance, By.of(user, reason))

    def skip(
        self,
        instance_id: str,
        outcome: str | None = None,
        output: Mapping[str, Any] | None = None,
        *,
        node: str | None = None,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> None:
        """Leave the failed, waiting or queued step by `outcome`; with `node`, only that step."""
        by, given = By.of(user, reason), _output(self.runtime, output)
        with self._locked(instance_id, session) as (tx, instance):
            actions.skip(self.runtime, tx, instance, by, outcome, given, node)

    def move(
        self,
        instance_id: str,
        *,
        to: int | None = None,
        mapping: Mapping[str, str] | None = None,
        dry: bool = False,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> Moved | None:
        """Move to the version `to`, by default the published one; None if it is on that already.

        `mapping` gives the new ids of renamed or removed nodes. Raises `instance_would_strand`.
        """
        by, mover = By.of(user, reason), Mover(self.runtime, to, mapping)
        with self._locked(instance_id, session) as (tx, instance):
            return mover.preview(tx, instance) if dry else mover.move(tx, instance, by)

    @contextmanager
    def _locked(self, instance_id: str, session: Caller) -> Iterator[tuple[Transaction, Instance]]:
        with self.runtime.transaction(session) as tx:
            yield tx, operations.lock(self.runtime, tx, instance_key(instance_id), self._tenant)


class Options(Filters, total=False):
    user: object
    reason: str | None
    dry: bool  # change nothing, and tell what would happen
    progress: Progress | None


class BulkRepairs(Filtering):
    """Each repair for all instances that fit the filters of `list`, one transaction each."""

    def cancel(self, *, children: Children = "awaited", **options: Unpack[Options]) -> Repaired:
        return self._repair(actions.cancel, options, [_ACTIVE], _children(children))

    def retry(self, **options: Unpack[Options]) -> Repaired:
        return self._repair(actions.retry, options, [_FAILED])

    def pause(self, **options: Unpack[Options]) -> Repaired:
        return self._repair(actions.pause, options, [_ACTIVE])

    def resume(self, **options: Unpack[Options]) -> Repaired:
        return self._repair(actions.resume, options, [{"paused": "true"}])

    def skip(
        self,
        outcome: str | None = None,
        output: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> Repaired:
        node, given = options.get("node"), _output(self.runtime, output)
        if node is None or options.get("definition") is None:
            raise StepwellError(
                "invalid_argument", "skipping in bulk needs a definition and a node"
            )
        return self._repair(actions.skip, options, [_ACTIVE, _FAILED], outcome, given, node)

    def move(
        self,
        *,
        to: int | None = None,
        mapping: Mapping[str, str] | None = None,
        partial: bool = False,
        **options: Unpack[Options],
    ) -> Repaired:
        """Checks all first. If one would be stranded, none moves, unless `partial`."""
        if (key := options.get("definition")) is None:
            raise StepwellError("invalid_argument", "moving in bulk needs a definition")
        with self.runtime.transaction() as tx:
            definition = find_definition(tx, key, self._owner(options.get("owner")))
        mover = Mover(self.runtime, to, mapping, definition.id)
        filters, by, how = self._read(options, [_ACTIVE])
        return bulk.move(self.runtime, filters, mover, by, partial=partial, **how)

    def _repair(
        self, action: Any, options: Options, usual: list[dict[str, str]], *arguments: object
    ) -> Repaired:
        filters, by, how = self._read(options, usual)
        return bulk.repair(
            self.runtime,
            filters,
            lambda tx, instance: action(self.runtime, tx, instance, by, *arguments),
            **how,
        )

    def _read(
        self, options: Options, usual: list[dict[str, str]]
    ) -> tuple[list[bulk.Filter], By, dict[str, Any]]:
        """Without a `status`, a repair takes the `usual` instances for its kind."""
        by = By.of(options.pop("user", None), options.pop("reason", None))
        how = {"dry": options.pop("dry", False), "progress": options.pop("progress", None)}
        equal = self._equal(options)
        if all(value in (None, "") for value in options.values()):
            raise StepwellError("invalid_argument", "a repair in bulk needs at least one filter")
        if "definition" in equal:
            with self.runtime.transaction() as tx:
                bulk.check_names(tx, equal)
        given = "status" in equal or "failure_code" in equal
        return [equal] if given else [equal | each for each in usual], by, how


def _children(children: Children) -> Children:
    if children not in get_args(Children):
        raise StepwellError("invalid_argument", 'children must be "awaited" or "all"')
    return children


def _output(runtime: Runtime, output: object) -> dict[str, Any]:
    return plain_object(output, "output", "invalid_output", runtime.settings.max_output_bytes)
