"""The manual's traced application, with a step that leaks all it can."""

import logging
import os
import re

from tests.test_docs import PAGES

names = {}
exec(re.search(r"```python\n(# traced.py.*?)```", PAGES["observability.md"], re.DOTALL)[1], names)
wf = names["wf"]
log = logging.getLogger("shop")


@wf.step("t.leak")
def leak(ctx):
    log.warning("logging in with %s", ctx.input["password"])
    print("printed", ctx.input["password"])
    raise ValueError(f"rejected {ctx.input['password']}")


@wf.step("t.exit")
def die(ctx):
    if ctx.attempt == 1:
        os._exit(1)
