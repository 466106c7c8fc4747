"""`wf.dry_run` and `wf.explore`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack

from stepwell.workflows.authoring.dry_runs.explore import explore
from stepwell.workflows.authoring.dry_runs.start import (
    Definition,
    NotStarted,
    Options,
    Start,
    prepare,
)
from stepwell.workflows.authoring.dry_runs.views import DryRun, Exploration
from stepwell.workflows.authoring.dry_runs.walk import Walk
from stepwell.workflows.engine.start.starts import find_definition
from stepwell.workflows.language.arguments import identifier
from stepwell.workflows.subjects.sources import Reader, missing

from .tenancy import Scoped

T = TypeVar("T")
Assumed = Mapping[str, str | Sequence[str]]


class DryRuns(Scoped):
    def dry_run(
        self,
        definition: Definition,
        subject: object = None,
        input: Mapping[str, Any] | None = None,
        assume: Assumed | None = None,
        **options: Unpack[Options],
    ) -> DryRun:
        """The path and the actions of a run, with nothing written and no handler called.

        `definition` is a key, a template, a graph or a `Path`. `assume` gives nodes their outcome.
        """
        try:
            return self._walk(
                lambda start: Walk(start).result, definition, subject, input, assume, options
            )
        except NotStarted as refusal:
            return refusal.result

    def explore(
        self,
        definition: Definition,
        subject: object = None,
        input: Mapping[str, Any] | None = None,
        assume: Assumed | None = None,
        **options: Unpack[Options],
    ) -> Exploration:
        """A dry run for every outcome that has to be assumed, and the nodes that none reached."""
        try:
            return self._walk(explore, definition, subject, input, assume, options)
        except NotStarted as refusal:
            return Exploration(refusal.result, runs=[refusal.result], complete=False)

    def _walk(
        self,
        walk: Callable[[Start], T],
        definition: Definition,
        subject: object,
        input: object,
        assume: object,
        options: Options,
    ) -> T:
        if self._tenant and subject is not None:  # the result would show the record's fields
            subjects = self.runtime.subjects
            subject_type = identifier(subjects.name(subject)[0], "the subject's type")
            subjects.refuse_if_private(subject_type, self._tenant)
        options["owner"] = self._owner(options.get("owner")) or None
        if self._tenant and isinstance(definition, str):
            with self.runtime.transaction() as tx:  # the application's drafts are its own
                found = find_definition(tx, definition, self._tenant)
                if options.get("version") is not None or found.version_id is None:
                    find_definition(tx, definition, self._tenant, app_wide=False)
        with Reader(self.runtime.database) as reader:
            try:
                start = prepare(self.runtime, reader, definition, subject, input, assume, options)
            except NotStarted as refusal:  # to a tenant, another's subject does not exist
                if self._tenant and refusal.result.reason == "owner_mismatch":
                    raise missing(*map(str, self.runtime.subjects.name(subject))) from None
                raise
            return walk(start)
