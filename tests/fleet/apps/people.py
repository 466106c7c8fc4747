"""An application with users, a role and e-mail."""

import os

from stepwell import User, Workflows


def register(wf, mail_url):
    wf.users(lambda user, owner: User(name=user.title(), address=f"{user}@example.com"))
    wf.roles(lambda role, owner: {"clerks": ["ada"], "heads": ["bob"]}[role])
    wf.email_channel(mail_url)


wf = Workflows()
if "FLEET_MAIL_URL" in os.environ:
    register(wf, os.environ["FLEET_MAIL_URL"])
