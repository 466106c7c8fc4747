"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from ..approvals.kinds import FORM
from ..notifications.step import Reminders
from ..notifications.templates import Templates
from .step import FormStep, OpenForm, open_form, reminder_variables

_TITLE = "Please fill in: {{ title }}"
_BODY = """\
You are asked to fill in {{ title }}\
{% if subject_type %} for {{ subject_type }} {{ subject_id }}{% endif %}.
{% if expires_at %}It expires at {{ expires_at }}.
{% endif %}Form: {{ form_id }}"""


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(FormStep(runtime))
    runtime.performers[OpenForm] = open_form
    runtime.feature(Templates).register(
        FORM.notification, title=_TITLE, body=_BODY, replaceable=True
    )
    runtime.feature(Reminders).personal[FormStep.key] = reminder_variables
