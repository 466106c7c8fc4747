"""The steps on stepwell's own Celery app."""

import json
import os

from stepwell import Workflows

from ..journal import Journal
from . import signals, steps

journal = Journal()
wf = Workflows()
wf.celery.conf.broker_transport_options |= json.loads(os.environ.get("FLEET_TRANSPORT", "{}"))
steps.register(wf, journal)
signals.record(journal)

if "FLEET_KNOWS_SMS" in os.environ:
    steps.register_sms(wf, journal)


@wf.on("instance.failed")
def failed(event):
    journal.write("failed", instance=event.instance_id)
