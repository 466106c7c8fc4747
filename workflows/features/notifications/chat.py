"""A room that several people read, on any service that Apprise knows."""

import re

from apprise import NotifyFormat

from .channels import BuiltIn, Message, NotSent, Undeliverable
from .services import invalid_url, logs_withheld, service
from .text import inert, one_line

_STATUS = re.compile(r"\berror=([45]\d\d)\b")  # how Apprise's warnings give an HTTP status
_HOPELESS = ("400", "404", "410", "413")


class Chat(BuiltIn):
    def __init__(self, url: str) -> None:
        if service(url) is None:
            raise invalid_url("is not one that Apprise can use, such as slack://token/token/token")
        self._url = url

    def send(self, message: Message) -> None:
        name = one_line(str(message.recipient.name or message.recipient.id))[:100]
        title = inert(f"For {name}: {message.title}")
        room = service(self._url)  # anew: a used one sleeps to pace itself, holding the worker
        try:
            with logs_withheld() as warnings:
                body = inert(message.body) or title
                sent = room is not None and room.notify(
                    title=title, body=body, body_format=NotifyFormat.TEXT
                )
        except Exception as error:
            raise NotSent(f"the chat message could not be sent: {type(error).__name__}") from None
        if sent:
            return
        status = _STATUS.search("\n".join(warnings))
        if status is None:
            raise NotSent("the chat service could not be reached, or refused the message")
        kind = Undeliverable if status[1] in _HOPELESS else NotSent
        raise kind(f"the chat service answered with the status {status[1]}")
