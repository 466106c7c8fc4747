"""Taking permits from limit buckets, and passing on the room that is freed."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from ...db.transaction import Transaction
from ...engine import outages
from ...engine.background.backlog import SweepFloors, work_through
from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...engine.state import matching
from ...engine.state.limits import NONE, key_text
from ...language.controls import BY_OWNER, Limit
from ...language.values import dig
from ...store import permits
from ...store.floors import Scan
from ...store.keys import digest
from ...store.rows import Permits, Tenure

_BATCH = 500
_HEAD_START = timedelta(minutes=1)  # in a bucket's queue, for each point of priority


class Buckets:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def ask(self, attempt: Attempt, tenure: Tenure, limits: Sequence[Limit]) -> Permits | None:
        runtime, state = self._runtime, attempt.state
        with attempt.entered():
            buckets = {limit: _bucket(attempt, tenure, limit) for limit in limits}
        whose = attempt.origin.definition if tenure == "instance" else state.step_type
        has = state.permits or NONE

        def ask(_repeated: bool) -> Permits | None:
            with runtime.database.open() as tx:
                answer = replace(has, **{tenure: "granted"}, held_by=None)
                if not permits.note(tx, state.id, state.revision, answer):
                    return None
                if full := self._first_full(tx, attempt, tenure, buckets):
                    answer = replace(has, **{tenure: "asked"}, held_by=f"{whose}'s {full}")
                    permits.note(tx, state.id, state.revision, answer)
                return answer

        return outages.persist(ask, runtime.settings.lease)

    def _first_full(
        self, tx: Transaction, attempt: Attempt, tenure: Tenure, buckets: dict[Limit, str]
    ) -> Limit | None:
        """An instance stays in the bucket where it queued, even if its key has changed since."""
        instance_id = attempt.state.id
        earlier = permits.of_instance(tx, instance_id, tenure)
        came = attempt.origin.created_at if tenure == "instance" else attempt.now()
        for limit, bucket in buckets.items():
            if limit.kind in earlier:
                if earlier[limit.kind]:
                    continue
                return limit
            permits.lock(tx, bucket)
            permits.join(
                tx,
                bucket,
                instance_id=instance_id,
                tenure=tenure,
                kind=limit.kind,
                size=limit.size,
                queued_at=came - _HEAD_START * (attempt.program.priority(attempt.node) or 0),
            )
            granted = permits.grant(tx, bucket)
            matching.wake(self._runtime, tx, [each for each in granted if each != instance_id])
            if instance_id not in granted:
                return limit
        return None

    def free(self, tx: Transaction, instance_id: str, tenures: Sequence[Tenure]) -> None:
        for bucket in sorted(permits.free(tx, [instance_id], tenures)):
            tx.after_commit(partial(_pass_on, self._runtime, bucket))


def pass_on_expired(runtime: Runtime) -> bool:
    """For the sweep: rates whose window has moved on, and room that nobody lived to pass on."""

    def pass_on(bucket: str) -> bool:
        _pass_on(runtime, bucket)
        return True

    find = partial(permits.expired, floor=runtime.local(SweepFloors)[Scan.PERMITS])
    return work_through(runtime, "Passing on the limit %s", find, pass_on, _BATCH)


def _pass_on(runtime: Runtime, bucket: str) -> None:
    with runtime.database.open() as tx:
        permits.lock(tx, bucket)
        matching.wake(runtime, tx, permits.grant(tx, bucket))


def _bucket(attempt: Attempt, tenure: Tenure, limit: Limit) -> str:
    origin, key = attempt.origin, limit.key
    whose = [attempt.program.owner, origin.definition]
    parts = [tenure, limit.kind, *(whose if tenure == "instance" else [attempt.node.type])]
    if key:
        parts += [key, "" if limit.across_owners else origin.owner]
    if key and key != BY_OWNER:
        parts.append(key_text(_read(attempt, key)))
    return digest(*parts)


def _read(attempt: Attempt, path: str) -> object:
    root, _, rest = path.partition(".")
    if root in ("subject", "config") and attempt.subject is None:
        attempt.load_subject()
    scope = attempt.scope()
    return dig(scope.resolve(attempt.node.config), rest) if root == "config" else scope.read(path)
