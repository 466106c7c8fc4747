"""How a duty of the sweep goes through its rows, so that a locked or broken one delays no other."""

import logging
from collections.abc import Callable, Sequence

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...store.floors import Floors, Scan
from ..runtime import Runtime

log = logging.getLogger("stepwell")

_MOST_MISSES = 8  # in one pass; each may have waited briefly for a lock


class SweepFloors(Floors):
    """Where the duties' scans begin. Each pass refreshes them first."""

    def __init__(self, _runtime: Runtime) -> None:
        super().__init__(*Scan)


class _Misses(dict[str, dict[str, int]]):
    """For each duty, how often each row that is still there has been tried in vain."""

    def __init__(self, _runtime: Runtime) -> None:
        super().__init__()


def work_through(
    runtime: Runtime,
    what: str,
    find: Callable[[Transaction, int], Sequence[str]],
    work: Callable[[str], bool],
    batch: int,
) -> bool:
    """Call `work` for up to `batch` of the ids that `find` lists. Gives whether to come again soon.

    `work` gives False for a row that it could not lock. Such rows, and those that raise, go behind
    all that were tried less often. `what` names the work in the log, with %s for the id.
    """
    known = runtime.local(_Misses)
    before = known.get(what, {})
    with runtime.database.open() as tx:
        found = find(tx, limit := batch + len(before))
    misses = known[what] = {each: before[each] for each in found if each in before}
    done = missed = 0
    for each in sorted(found, key=lambda each: before.get(each, 0)):
        if missed == _MOST_MISSES or done + missed == batch:
            return done > 0 or each not in before
        misses[each] = tries = misses.get(each, 0) + 1
        if _try(what, work, each, tries):
            misses.pop(each, None)
            done += 1
        else:
            missed += 1
    return len(found) == limit


def _try(what: str, work: Callable[[str], bool], each: str, tries: int) -> bool:
    try:
        return work(each)
    except DatabaseUnavailable as error:
        if not error.conflict:
            raise
    except Exception:
        if tries in (1, 10) or tries % 10_000 == 0:
            log.exception(f"{what} failed; the sweep goes on trying", each)
    return False
