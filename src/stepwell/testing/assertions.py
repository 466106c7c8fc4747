"""Assertions on an instance. A failure shows the path that it took."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

from stepwell.api.arguments import MAX_PAGE
from stepwell.api.workflows import Workflows
from stepwell.testing import queries
from stepwell.workflows.engine.read.views import (
    EscalationRun,
    InstanceStatus,
    InstanceView,
    StepRun,
)
from stepwell.workflows.engine.start.starts import Started
from stepwell.workflows.features.approvals.views import Approval
from stepwell.workflows.features.forms.views import Form
from stepwell.workflows.features.notifications.templates import Templates
from stepwell.workflows.features.notifications.views import Notification
from stepwell.workflows.language.arguments import optional
from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.graph import Node
from stepwell.workflows.store import instances

from . import story
from .counting import miscount

__tracebackhide__ = True

Run = Started | InstanceView | str


class Assertions(ABC):
    """Each first runs what is ready, and reads the instance anew.

    A name that the graph or the application lacks is refused, so a misspelt negative cannot pass.
    """

    wf: Workflows

    @abstractmethod
    def _settle(self, expected_code: str | None = None) -> None:
        """Run what is ready. A refusal with `expected_code` is no cause to raise."""

    def instance(self, run: Run) -> InstanceView:
        """The instance as it is once all that is ready has run."""
        self._settle()
        return self._read(run)

    def explain(self, run: Run) -> str:
        """The path so far and what the instance waits for, as a failed assertion shows them."""
        return story.tell(self.instance(run), self.wf.runtime.clock.now())

    def assert_status(self, run: Run, status: str) -> InstanceView:
        _check_name("status", status, list(InstanceStatus))
        return self._in_status(self.instance(run), status)

    def assert_completed(self, run: Run, path: Sequence[str] | None = None) -> InstanceView:
        """`path` is every node that was visited, in order, from the trigger to the end."""
        if isinstance(path, str):
            raise StepwellError("invalid_argument", "path is a list of node ids")
        found = self.assert_status(run, "completed")
        if path is not None and found.path != list(path):
            self._fail(
                found, f"expected the path {' > '.join(path)}", f"it took {' > '.join(found.path)}"
            )
        return found

    def assert_failed(
        self, run: Run, code: str | None = None, *, at: str | None = None
    ) -> InstanceView:
        """`code` also matches with any detail, as "transition_denied" does "…_denied:locked"."""
        self._settle(code)
        found = self._in_status(self._read(run), "failed")
        assert found.failure is not None
        if code is not None and not has_code(found.failure.code, code):
            self._fail(found, f"expected it to fail with {code}, not {found.failure.code}")
        if at is not None and found.node != self._node(found, at):
            self._fail(found, f"expected it to fail at {at}, not at {found.node}")
        return found

    def assert_waiting_at(self, run: Run, node: str) -> InstanceView:
        found = self.instance(run)
        if (found.node, found.status) != (self._node(found, node), "waiting"):
            self._fail(found, f"expected it to wait at {node}, but {_standing(found)}")
        return found

    def assert_step_ran(
        self,
        run: Run,
        node: str,
        *,
        times: int | None = None,
        where: Callable[[StepRun], object] | None = None,
    ) -> list[StepRun]:
        """Counts the attempts that began and that `where` accepts. A skipped step did not run."""
        found = self.instance(run)
        self._node(found, node)
        ran = [
            step
            for step in found.steps
            if step.node == node and step.started_at and step.status != "skipped"
        ]
        matching = list(filter(where, ran))
        if fault := miscount(len(matching), times):
            seen = (f"it had the input {each.input} and the output {each.output}" for each in ran)
            what = f"a matching run of {node}" if where else f"a run of {node}"
            self._fail(found, f"{what}: {fault}", *(seen if where else ()))
        return matching

    def assert_step_not_ran(
        self, run: Run, node: str, *, where: Callable[[StepRun], object] | None = None
    ) -> None:
        self.assert_step_ran(run, node, times=0, where=where)

    def assert_escalated(
        self,
        run: Run,
        node: str | None = None,
        *,
        level: int | None = None,
        times: int | None = None,
    ) -> list[EscalationRun]:
        """Counts the escalations whose actions were carried out. The first `level` is 1."""
        found, due = self._escalations(run, node, level, negative=times == 0)
        fired = [each for each in due if each.error is None]
        if fault := miscount(len(fired), times):
            self._fail(found, f"{_escalation(node, level)}: {fault}")
        return fired

    def assert_not_escalated(
        self, run: Run, node: str | None = None, *, level: int | None = None
    ) -> None:
        """Fails also for an escalation that fell due and failed."""
        found, due = self._escalations(run, node, level, negative=True)
        if fault := miscount(len(due), 0):
            self._fail(found, f"{_escalation(node, level)}: {fault}")

    def assert_notified(
        self, run: Run, name: str | None = None, *, user: object = None, times: int | None = None
    ) -> list[Notification]:
        """Counts the instance's notifications in users' inboxes, and gives them oldest first."""
        if name is not None:
            _check_name("notification", name, self.wf.runtime.feature(Templates).names())
        found, recipient = self.instance(run), optional(user, "user")
        told = self._notifications(found.id)
        matching = [
            each for each in told if name in (None, each.name) and recipient in ("", each.recipient)
        ]
        if fault := miscount(len(matching), times):
            what = f"{name or 'a notification'}{'' if user is None else f' to {user}'}"
            seen = [f"{each.name} went to {each.recipient}: {each.title}" for each in told]
            self._fail(found, f"{what}: {fault}", *(seen or ["nobody was notified"]))
        return matching

    def assert_not_notified(
        self, run: Run, name: str | None = None, *, user: object = None
    ) -> None:
        self.assert_notified(run, name, user=user, times=0)

    def assert_pending_approval(self, run: Run, *, user: object = None) -> Approval:
        """The instance's open approval, which `user`, if one is given, can decide now."""
        found = self.instance(run)
        approval, refusal = self._approval(found, user)
        if approval is None:
            self._fail(found, "expected a pending approval, but there is none")
        if refusal:
            self._fail(found, f"expected that {user} can decide", _asking(approval), str(refusal))
        return approval

    def assert_no_pending_approval(self, run: Run, *, user: object = None) -> None:
        found = self.instance(run)
        approval, refusal = self._approval(found, user)
        if approval and not refusal:
            whose = "" if user is None else f" for {user}"
            self._fail(found, f"expected no pending approval{whose}", _asking(approval))

    def assert_pending_form(self, run: Run, *, user: object = None) -> Form:
        """The instance's open form, which `user`, if one is given, can submit now."""
        found = self.instance(run)
        forms = self.wf.forms.of_instance(found.id)
        form = next((each for each in forms if each.status == "pending"), None)
        if form is None:
            self._fail(found, "expected a pending form, but there is none")
        if refusal := _refusal(self.wf.forms.check, form.id, user):
            asking = f"{form.node} is asking {', '.join(form.assignees)}"
            self._fail(found, f"expected that {user} can submit", asking, str(refusal))
        return form

    def _read(self, run: Run) -> InstanceView:
        instance_id = run.id if isinstance(run, Started | InstanceView) else run
        if isinstance(run, Started) and run.id is None:
            raise AssertionError(f"there is no instance: the start was skipped ({run.skipped})")
        if not isinstance(instance_id, str):
            raise StepwellError(
                "invalid_argument",
                f"expected what wf.start gives, an instance or an id, not {type(run).__name__};"
                " the ids that an event started are in its `started`",
            )
        return self.wf.instances.get(instance_id)

    def _in_status(self, found: InstanceView, status: str) -> InstanceView:
        if found.status != status:
            self._fail(found, f"expected it to be {status}, but {_standing(found)}")
        return found

    def _nodes(self, found: InstanceView) -> dict[str, Node]:
        runtime = self.wf.runtime
        with runtime.transaction() as tx:
            stored = instances.get(tx, found.id)
            assert stored is not None
            return runtime.program(tx, stored.origin.version_id).graph.nodes

    def _node(self, found: InstanceView, node: str) -> str:
        _check_name("node", node, dict.fromkeys([*self._nodes(found), *found.path]))
        return node

    def _escalations(
        self, run: Run, node: str | None, level: int | None, *, negative: bool
    ) -> tuple[InstanceView, list[EscalationRun]]:
        if level is not None and (type(level) is not int or level < 1):
            raise StepwellError("invalid_argument", f"levels count from 1, so not {level!r}")
        found = self.instance(run)
        if node is not None:
            self._node(found, node)
        due = [
            each
            for each in found.escalations
            if node in (None, each.node) and level in (None, each.level)
        ]
        if negative and not due:
            meant = (each for each in self._nodes(found).values() if node in (None, each.id))
            if all(len(each.escalations) < (level or 1) for each in meant):
                lacking = f"escalation {level}" if level else "escalations"
                message = f"{node or 'the graph'} has no {lacking}, so this check cannot fail"
                raise StepwellError("invalid_argument", message)
        return found, due

    def _notifications(self, instance_id: str) -> list[Notification]:
        with self.wf.runtime.transaction() as tx:
            users = queries.notified(tx, instance_id)
        inboxes = (self.wf.notifications.inbox(user=user, limit=MAX_PAGE) for user in users)
        told = (each for inbox in inboxes for each in inbox if each.instance_id == instance_id)
        return sorted(told, key=lambda each: each.id)

    def _approval(
        self, found: InstanceView, user: object
    ) -> tuple[Approval | None, StepwellError | None]:
        """The pending approval, and why `user` cannot decide it."""
        rounds = self.wf.approvals.of_instance(found.id)
        approval = next((each for each in rounds if each.status == "pending"), None)
        refusal = _refusal(self.wf.approvals.check, approval.id, user) if approval else None
        return approval, refusal

    def _fail(self, found: InstanceView, claim: str, *facts: str) -> NoReturn:
        path = story.tell(found, self.wf.runtime.clock.now())
        raise AssertionError("\n  ".join([claim, *facts]) + f"\n\n{path}")


def has_code(code: str, expected: str | None) -> bool:
    return expected in (code, code.partition(":")[0])


def _refusal(check: Callable[..., object], round_id: str, user: object) -> StepwellError | None:
    """Why `user`, if one is given, cannot answer the approval or form."""
    if user is not None:
        try:
            check(round_id, user=user)
        except StepwellError as refusal:
            if refusal.code == "invalid_argument":
                raise
            return refusal
    return None


def _check_name(kind: str, name: str, known: Iterable[str]) -> None:
    names = [str(each) for each in known]
    if name not in names:
        hint = did_you_mean(name, names) or f"; it is one of {', '.join(names)}"
        raise StepwellError("invalid_argument", f'there is no {kind} "{name}"{hint}')


def _standing(found: InstanceView) -> str:
    return f"it is {found.status} at {found.node}"


def _escalation(node: str | None, level: int | None) -> str:
    return (f"escalation {level}" if level else "an escalation") + (f" of {node}" if node else "")


def _asking(approval: Approval) -> str:
    return f"{approval.node} is asking {', '.join(approval.approvers) or 'nobody'}"
