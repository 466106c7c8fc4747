"""`wf.overview`."""

from datetime import timedelta

from stepwell.workflows.language.arguments import optional, whole_number
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.observability.overview import Overview, overview

from .tenancy import Scoped

MAX_BUCKETS = 100
_SHORTEST, _LONGEST = timedelta(minutes=1), timedelta(days=31)


class Overviews(Scoped):
    def overview(
        self,
        period: timedelta = timedelta(days=1),
        *,
        buckets: int = 24,
        definition: str | None = None,
        owner: object = None,
    ) -> Overview:
        """Throughput and failures in the last `period`, and the work that is active or overdue."""
        if not (isinstance(period, timedelta) and _SHORTEST <= period <= _LONGEST):
            raise StepwellError("invalid_argument", "period must be from a minute to 31 days")
        width = period / whole_number(buckets, "buckets", MAX_BUCKETS)
        given = {"owner": self._owner(owner), "definition": optional(definition, "definition")}
        equal = {name: value for name, value in given.items() if value}
        with self.runtime.transaction() as tx:
            return overview(self.runtime, tx, equal, width, buckets)
