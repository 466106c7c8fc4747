"""Telling people: templates, the inbox and channels."""

from collections.abc import Callable, Iterable

from stepwell.workflows.db.database import Caller
from stepwell.workflows.engine.keyring import Keyring
from stepwell.workflows.features.notifications import delivery, views
from stepwell.workflows.features.notifications.channels import Channel, Channels, Message
from stepwell.workflows.features.notifications.queries import deliveries as notification_deliveries
from stepwell.workflows.features.notifications.queries import inbox as notifications
from stepwell.workflows.features.notifications.templates import Templates
from stepwell.workflows.features.notifications.views import Notification, NotificationDelivery
from stepwell.workflows.language.arguments import identifier, optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown

from .arguments import check_status, page_size
from .tenancy import F, Scoped

STATUSES = ("pending", "delivered", "failed", "skipped")
MAX_IDS = 1000


class Notifications(Scoped):
    """Without an owner, a call covers every owner's notifications."""

    def inbox(
        self,
        *,
        user: object,
        unread: bool = False,
        limit: int = 50,
        before: str | None = None,
        owner: object = None,
    ) -> list[Notification]:
        """Newest first. For the next page, pass the last one's id as `before`."""
        whose = identifier(user, "user"), self._owner(owner)
        cursor, size = optional(before, "before"), page_size(limit)
        with self.runtime.transaction() as tx:
            rows = notifications.page(tx, *whose, unread=bool(unread), before=cursor, limit=size)
        keyring = self.runtime.feature(Keyring)
        return [views.notification_view(keyring, row) for row in rows]

    def unread_count(self, *, user: object, owner: object = None) -> int:
        with self.runtime.transaction() as tx:
            return notifications.count_unread(tx, identifier(user, "user"), self._owner(owner))

    def mark_read(
        self,
        ids: str | Iterable[str],
        *,
        user: object,
        owner: object = None,
        session: Caller = None,
    ) -> int:
        """Give the number that were unread. An id that is not this user's is passed over."""
        return self._mark(_texts(ids, "ids"), user, owner, session)

    def mark_all_read(self, *, user: object, owner: object = None, session: Caller = None) -> int:
        return self._mark(None, user, owner, session)

    def deliveries(
        self,
        *,
        status: str | None = None,
        user: object = None,
        instance_id: str | None = None,
        owner: object = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[NotificationDelivery]:
        """The log of the channels other than the inbox, newest first. It holds no wording."""
        check_status(status, STATUSES)
        with self.runtime.transaction() as tx:
            rows = notification_deliveries.find(
                tx,
                page_size(limit),
                status=status or "",
                user=optional(user, "user"),
                instance=optional(instance_id, "instance_id"),
                owner=self._owner(owner),
                before=optional(before, "before"),
            )
        return [views.delivery_view(row) for row in rows]

    def resend(self, delivery_id: str, *, session: Caller = None) -> None:
        """Give a delivery that has ended a fresh set of attempts, to the address as it is then."""
        wanted = identifier(delivery_id, "id")
        with self.runtime.transaction(session) as tx:
            found = notification_deliveries.find(tx, 1, id=wanted, owner=self._owner(None))
            if not found:
                raise StepwellError("unknown_delivery", f"there is no delivery {shown(wanted)}")
            delivery.resend(self.runtime, tx, found[0].owner, wanted)

    def _mark(self, ids: list[str] | None, user: object, owner: object, session: Caller) -> int:
        with self.runtime.transaction(session) as tx:
            return notifications.mark_read(tx, identifier(user, "user"), self._owner(owner), ids)


class NotificationSetup(Scoped):
    """A channel carries everything, unless `only` names notifications or `owner` one owner."""

    def notification(self, name: str, *, title: str, body: str = "") -> None:
        """Register a notification by its Liquid templates, whose syntax is checked now."""
        self.runtime.feature(Templates).register(name, title=title, body=body)

    def email_channel(
        self,
        url: str,
        *,
        name: str = "email",
        only: Iterable[str] | None = None,
        owner: object = None,
    ) -> None:
        """Mail each recipient, through the server of Apprise's `mailto://` or `mailtos://` URL."""
        from stepwell.workflows.features.notifications.mail import Mail  # Apprise is slow to import

        self._add_channel(name, Mail(url).send, False, only, owner)

    def chat_channel(
        self,
        url: str,
        *,
        name: str = "chat",
        only: Iterable[str] | None = None,
        owner: object = None,
    ) -> None:
        """Post to the room of an Apprise URL, with nothing that is for one recipient alone."""
        from stepwell.workflows.features.notifications.chat import Chat

        self._add_channel(name, Chat(url).send, True, only, owner)

    def channel(
        self,
        name: str,
        *,
        shared: bool = False,
        only: Iterable[str] | None = None,
        owner: object = None,
    ) -> Callable[[F], F]:
        """Register `function(message)`, def or async def, which is tried again if it raises.

        Pass `shared=True` if others than the recipient can read what it sends.
        """
        if not isinstance(name, str):
            raise StepwellError("invalid_channel", 'name the channel, as in @wf.channel("sms")')

        def register(function: F) -> F:
            self._add_channel(name, function, bool(shared), only, owner)
            return function

        return register

    def _add_channel(
        self,
        name: str,
        send: Callable[[Message], object],
        shared: bool,
        only: Iterable[str] | None,
        owner: object,
    ) -> None:
        names = None if only is None else frozenset(_texts(only, "only"))
        self.runtime.feature(Channels).add(Channel(name, send, shared, names, self._owner(owner)))


def _texts(given: object, name: str) -> list[str]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(items) > MAX_IDS:
        message = f"{name} has {len(items)} items; the limit is {MAX_IDS}"
        raise StepwellError("invalid_argument", message)
    return [identifier(each, name) for each in items]
