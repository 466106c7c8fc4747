"""What a user adds to the app that `stepwell init` wrote. The tests copy it into the image."""

import time
from pathlib import Path

from workflow_app import wf


@wf.step("shop.hold")
def hold(ctx):
    folder = Path(ctx.input["folder"])
    (folder / "held").touch()
    while not (folder / "released").exists():
        time.sleep(0.05)


@wf.step("shop.refuse")
def refuse(ctx):
    return ctx.fail("out_of_stock", "There is none left")
