"""`wf.instances.results`."""

from typing import get_args

from stepwell.workflows.engine.start.calls import instance_key
from stepwell.workflows.engine.state import operations
from stepwell.workflows.features.fanout import queries, results
from stepwell.workflows.features.fanout.queries import ItemStatus
from stepwell.workflows.features.fanout.results import ChildResult
from stepwell.workflows.language.arguments import optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown

from .arguments import check_status
from .tenancy import Scoped

MAX_RESULTS = 1000
_LARGEST = 2**31 - 1


class Results(Scoped):
    def results(
        self,
        instance_id: str,
        node: str | None = None,
        *,
        visit: int | None = None,
        status: ItemStatus | None = None,
        after: int | None = None,
        limit: int = 100,
    ) -> list[ChildResult]:
        """The items of a map or the branches of a parallel step in order, also while it runs.

        By default those of the latest such visit. For the next page, pass the last one's `index`
        as `after`. Raises `no_results` if there has been no such visit.
        """
        for name, number, least, most in (
            ("limit", limit, 1, MAX_RESULTS),
            ("after", 0 if after is None else after, 0, _LARGEST),
            ("visit", 1 if visit is None else visit, 1, _LARGEST),
        ):
            if type(number) is not int or not least <= number <= most:
                message = f"{name} must be from {least} to {most}, not {shown(number)}"
                raise StepwellError("invalid_argument", message)
        check_status(status, get_args(ItemStatus))
        node = optional(node, "node") or None
        with self.runtime.transaction() as tx:
            instance = operations.find(tx, instance_key(instance_id), self._tenant)
            fan_out = queries.latest(tx, instance, node, visit)
            if fan_out is None:
                place = (f" at {node}" if node else "") + (f" in visit {visit}" if visit else "")
                raise StepwellError(
                    "no_results",
                    f"instance {instance.state.id} has begun no map or parallel step{place}",
                )
            return results.page(tx, fan_out, status, -1 if after is None else after, limit)
