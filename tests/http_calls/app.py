"""The manual's traced application, with a secret for the test's server."""

import os

from tests.observability.app import wf

from .support import SECRET

wf.secret("pay", lambda owner: SECRET, hosts=[os.environ["PAY_ORIGIN"]])
