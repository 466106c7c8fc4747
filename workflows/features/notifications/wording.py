"""A notification's title, body and data. With an approval link, all three are encrypted."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import msgspec

from ...engine.keyring import Keyring
from ...language.secret_names import LINK_TOKEN


class Wording(NamedTuple):
    title: str
    body: str
    data: dict[str, Any]


class StoredWording(Protocol):
    """Any row that has these columns of a notification."""

    @property
    def title(self) -> str: ...
    @property
    def body(self) -> str: ...
    @property
    def data(self) -> dict[str, Any]: ...
    @property
    def encrypted(self) -> str | None: ...


def has_link(data: Mapping[str, Any]) -> bool:
    link = data.get("link")
    return isinstance(link, str) and bool(LINK_TOKEN.search(link))


def to_store(keyring: Keyring, wording: Wording) -> dict[str, Any]:
    """A template may have put the link anywhere, in any form, so no part stays readable.

    Without a key there is a link only while the key that signs it is readable too.
    """
    if not (has_link(wording.data) and keyring.can_encrypt):
        return wording._asdict() | {"encrypted": None}
    return encrypted(keyring, wording)


def decrypted(keyring: Keyring, text: str) -> Wording:
    return msgspec.json.decode(keyring.decrypt(text), type=Wording)


def encrypted(keyring: Keyring, wording: Wording) -> dict[str, Any]:
    text = msgspec.json.encode(wording).decode()
    return {"title": "", "body": "", "data": {}, "encrypted": keyring.encrypt(text)}


def read(keyring: Keyring, row: StoredWording) -> Wording:
    if row.encrypted is None:
        return Wording(row.title, row.body, row.data)
    return decrypted(keyring, row.encrypted)
