"""The application that the workers and beats run."""

import os
from pathlib import Path

from stepwell import Workflows

from . import steps

wf = Workflows()
steps.register(wf, Path(os.environ["CHAOS_FOLDER"]))

# Or each run would end by waiting a minute for the messages that a killed worker held.
options = wf.celery.conf.broker_transport_options
wf.celery.conf.broker_transport_options = options | {"visibility_timeout": 5}
