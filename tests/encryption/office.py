"""An application that makes a secret of every kind. The released commit can run it too."""

import json
import sys
from datetime import UTC, datetime

from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import NullPool, create_engine, inspect
from standardwebhooks import Webhook

from stepwell import User, Workflows
from stepwell.web import approval_page, webhooks
from tests.support.graphs import chain, graph, node, publish

PATH = "/services/T0/9c1f5e7a"  # as with Slack, the credential
HOOKED = chain(trigger={"trigger": "webhook", "idempotency": {"from": "header:Webhook-Id"}})
TELLING = graph(
    [node("tell", "webhook", {"endpoint": "erp", "event": "told"})],
    ["start tell", "tell queued done"],
)
STAGES = [{"approvers": [{"kind": "user", "id": user}]} for user in ("ada", "bo")]
ASKING = graph(
    [node("ask", "approval", {"stages": STAGES})],
    ["start ask", *(f"ask {outcome} done" for outcome in ("approved", "rejected", "expired"))],
)


class Office:
    def __init__(self, database_url, **settings):
        self.wf = wf = Workflows(
            database_url=database_url,
            dispatch="inline",
            public_url="http://testserver",
            allowed_networks=["127.0.0.1/32"],
            **settings,
        )
        self.mail = []
        wf.users(lambda user, owner: User(name=user))
        wf.notification("approval.requested", title="{{ link }}", body="{{ link | base64_encode }}")
        wf.channel("mail")(self.mail.append)

        @wf.channel("pager")
        def page(message):
            raise ConnectionError(f"could not send {message.title}")

        app = FastAPI()  # the whole web app takes a second to build
        app.include_router(webhooks.router(wf.runtime))
        app.include_router(approval_page.router(wf))
        self.web = TestClient(app)

    def publish(self):
        for key, flow in (("hooked", HOOKED), ("tell", TELLING), ("ask", ASKING)):
            publish(self.wf, key, flow)

    def fill(self, origin):
        """Gives the secrets by name."""
        wf = self.wf
        self.publish()
        made = {"old_endpoint": wf.endpoints.create("erp", origin + PATH).secret, "path": PATH}
        made["endpoint"] = wf.endpoints.rotate("erp").secret
        made["old_hook"] = wf.hooks.get("hooked").secret
        hook = wf.hooks.rotate_secret("hooked")
        wf.start("ask")
        token = self.link("ada").rpartition("/")[2]
        return made | {"hook": hook.secret, "address": hook.id, "link": token}

    def link(self, user):
        return self.wf.notifications.inbox(user=user)[0].data["link"]

    def open(self, token):
        return self.web.get(f"/approve/{token}").status_code

    def approve(self, link):
        return self.web.post(link, data={"decision": "approve"}).status_code

    def deliver(self, address, secret):
        now = datetime.now(UTC)
        headers = {"webhook-id": str(now), "webhook-timestamp": str(int(now.timestamp()))}
        headers["webhook-signature"] = Webhook(secret).sign(str(now), now, "{}")
        return self.web.post(f"/hooks/{address}", content="{}", headers=headers).status_code

    def findings(self, **options):
        found = self.wf.doctor(**options).findings
        return {each.code: each.severity for each in found if "secret" in each.code}


def dump(wf):
    """Every row of every table, as a backup holds them."""
    with create_engine(wf.database_url, poolclass=NullPool).connect() as connection:
        tables = inspect(connection).get_table_names()
        return repr([connection.exec_driver_sql(f"SELECT * FROM {t}").all() for t in tables])


def readable(wf, secrets):
    text = dump(wf)
    return sorted(name for name, secret in secrets.items() if secret in text)


if __name__ == "__main__":
    office = Office(sys.argv[1], secret_key=sys.argv[3] or None)
    office.wf.migrate()
    made = office.fill(sys.argv[2])
    office.wf.close()
    for later_key in sys.argv[4:]:
        office = Office(sys.argv[1], secret_key=later_key)
        assert office.open(made["link"]) == 403
        office.wf.start("ask")
        made["later_link"] = office.link("ada").rpartition("/")[2]
        office.wf.close()
    print(json.dumps(made))
