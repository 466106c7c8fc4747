"""An application with a step type of which two may run at once."""

import os
import time

from stepwell import Workflows

from ..journal import Journal

wf = Workflows()


def register(wf, journal):
    @wf.step("t.limited", concurrency=2)
    def limited(ctx):
        journal.write("enter", instance=ctx.instance_id)
        journal.stand_at("limited")
        time.sleep(0.02)
        journal.write("leave", instance=ctx.instance_id)


if "FLEET_FOLDER" in os.environ:
    register(wf, Journal())
