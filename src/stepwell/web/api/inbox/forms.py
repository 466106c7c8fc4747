"""`wf.forms` over HTTP."""

from dataclasses import dataclass, replace

from stepwell.workflows.features.forms.views import Form
from stepwell.workflows.language.redaction import scrub_data

from ...callers import Approver, Viewer
from ..bodies import Body, Object
from ..paging import Page, Paging
from ..routing import api_router
from .context import AnswerRefusal, Digest, RequestContext, context, refusal

router = api_router("forms")


class Submission(Body):
    data: Object
    digest: Digest = None


@dataclass(frozen=True, slots=True)
class FormDetail:
    form: Form
    context: RequestContext
    refusal: AnswerRefusal | None


@router.get("/forms")
def list_pending_forms(caller: Approver, paging: Paging) -> Page[Form]:
    """What the caller can submit now, oldest first."""
    found = caller.wf.forms.pending(user=caller.user, limit=paging.size, after=paging.cursor)
    return paging.page(found, lambda each: each.id)


@router.get("/instances/{instance_id}/forms")
def list_instance_forms(caller: Viewer, instance_id: str) -> Page[Form]:
    """All of an instance's, open or closed, oldest first and in one page."""
    forms = caller.wf.forms.of_instance(instance_id)
    return Page(items=[_without_secrets(form) for form in forms], next=None)


@router.get("/forms/{form_id}")
def get_form(caller: Viewer, form_id: str) -> FormDetail:
    """`refusal` is null if the caller can submit it. Only then are secrets in `values` shown."""
    form = caller.wf.forms.get(form_id)
    refused = refusal(caller, lambda: caller.wf.forms.check(form_id, user=caller.user))
    about = context(caller, form, caller.wf.forms.shown(form_id), [form.user, *form.assignees])
    # An assignee sends the values back, and would store "[redacted]".
    return FormDetail(_without_secrets(form) if refused else form, about, refused)


@router.post("/forms/{form_id}/submit")
def submit_form(caller: Approver, form_id: str, body: Submission) -> Form:
    """After `invalid_form_data`, `details` has a message for each faulty field."""
    return _without_secrets(caller.wf.forms.submit(form_id, user=caller.user, **dict(body)))


def _without_secrets(form: Form) -> Form:
    return replace(form, values=scrub_data(form.values), data=scrub_data(form.data))
