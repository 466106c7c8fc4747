"""What the browser tests' application has besides the fleet's steps."""

from stepwell import User
from tests.support.stamp import Stamp

ROLES = {"clerks": ["ada"], "heads": ["bob"]}


def register(wf, journal):
    wf.users(lambda user, owner: User(name=user.title()))
    wf.subject("invoice", fields={"total": "integer", "supplier": "string"})
    wf.roles(lambda role, owner: ROLES.get(role, []))
    wf.runtime.catalogue.add(Stamp())

    @wf.step("t.broken")
    def broken(ctx):
        """Fails until the gate of its instance is open."""
        if not journal.is_open(ctx.instance_id):
            return ctx.fail("out_of_order", ctx.input.get("why", "the printer is jammed"))
        return {"mended": True}
