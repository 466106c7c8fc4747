"""Checks, pruning, export and erasure."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from celery import Celery

from stepwell.tasks import doctor_checks
from stepwell.workflows.engine.audit import By
from stepwell.workflows.language.arguments import Progress, identifier
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.upkeep import doctor, erasure, prune
from stepwell.workflows.operations.upkeep.erasure import Erased
from stepwell.workflows.operations.upkeep.findings import SEVERITIES, Diagnosis
from stepwell.workflows.operations.upkeep.personal_data import PersonalData
from stepwell.workflows.operations.upkeep.prune import Pruned

from .tenancy import Scoped

_LONGEST = timedelta(days=36_500)


class Upkeep(Scoped):
    """These take many short transactions of their own, and so no `session`."""

    celery: Celery  # of the whole application; an owner's interface has none

    def doctor(self, *, deep: bool = False) -> Diagnosis:
        """Check the database, broker, workers and the stored work. Outages are findings.

        With `deep`, also read every instance, and check its history and that it can go on.
        """
        self._for_all("doctor")
        findings = list(doctor.examine(self.runtime, deep=deep))
        if self.runtime.settings.dispatch != "inline":
            findings += doctor_checks.examine(self.runtime, self.celery)
        return Diagnosis(sorted(findings, key=lambda each: SEVERITIES.index(each.severity)))

    def prune(
        self,
        older_than: timedelta | None = None,
        *,
        dry: bool = False,
        progress: Progress | None = None,
    ) -> Pruned:
        """Delete the trees that ended over `older_than` ago, and whatever else is spent.

        By default that is the retention. `progress(done, total)` is called after each batch.
        """
        self._for_all("prune")
        days = self.runtime.settings.retention_days
        if older_than is None and days is None:
            raise StepwellError(
                "no_retention", "give an age to prune from, or set STEPWELL_RETENTION_DAYS"
            )
        age = timedelta(days=days or 0) if older_than is None else older_than
        if not (isinstance(age, timedelta) and timedelta() <= age <= _LONGEST):
            raise StepwellError(
                "invalid_argument", f"older_than must be a timedelta of 0 to {_LONGEST.days} days"
            )
        return prune.by_hand(self.runtime, age, dry=dry, progress=progress)

    def export_data(
        self, *, owner: object = None, subject: object = None
    ) -> Iterator[dict[str, Any]]:
        """Stream every row on an owner or a subject as `{"table": ..., "row": ...}`, in JSON types.

        Signing secrets and approval links are left out.
        """
        return self._personal_data(owner, subject).export()

    def erase(
        self,
        *,
        owner: object = None,
        subject: object = None,
        dry: bool = False,
        user: object = None,
        reason: str | None = None,
        progress: Progress | None = None,
    ) -> Erased:
        """Cancel the active instances, and delete for good what `export_data` would give."""
        data = self._personal_data(owner, subject)
        return erasure.erase(data, By.of(user, reason), dry=dry, progress=progress)

    def _personal_data(self, owner: object, subject: object) -> PersonalData:
        if owner is None and subject is None:
            raise StepwellError("invalid_argument", "give an owner or a subject")
        named = None
        if subject is not None:
            kind, identity = self.runtime.subjects.name(subject)
            named = identifier(kind, "the subject's type"), identifier(identity, "the subject's id")
        data = PersonalData(self.runtime, self._owner(owner), named, confined=bool(self._tenant))
        # A type that is no longer registered may have left data. One that has none is a slip.
        unknown = named and named[0] not in self.runtime.subjects.types
        if named and unknown and next(data.export(), None) is None:
            self.runtime.subjects.source(named[0])
        return data

    def _for_all(self, call: str) -> None:
        if self._tenant:
            raise StepwellError("owner_mismatch", f"{call} covers all owners; call it on wf itself")
