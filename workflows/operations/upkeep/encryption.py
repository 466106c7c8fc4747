"""Bringing the stored secrets under the present key, and telling the doctor how they stand.

What was stored before there was a key is encrypted unasked. What is under an old key is encrypted
again only by hand: during a rotation, processes disagree on which key is the old one.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Table

from ...engine.keyring import HOW_TO_SET, Keyring, key_id
from ...engine.runtime import Runtime
from ...features.approvals import links
from ...features.delivery.secrets import new_secret
from ...features.notifications import wording
from ...features.notifications.tables import deliveries, notifications
from ...features.webhooks_in import addresses
from ...features.webhooks_in.tables import hooks
from ...features.webhooks_out.tables import endpoints
from ...language.errors import StepwellError
from ...language.jsondata import HIDDEN
from ...language.secret_names import LINK_TOKEN
from ...store import last_runs
from ...store.answers import answers
from ...store.secrets import secrets
from .batches import give_way
from .findings import Finding
from .queries import encrypted
from .queries.selections import BATCH, TableRow

log = logging.getLogger("stepwell")

_DONE = "secrets_encrypted"
_RETRY = timedelta(minutes=1)
_LONG = (answers, notifications, deliveries)
# What shows that a row holds a readable secret outside the columns for encrypted values.
_ALSO_READ = {hooks: ("id",), notifications: ("data",), deliveries: ("error",)}
_TABLES = (*encrypted.COLUMNS, deliveries)


@dataclass(slots=True)
class Encrypted:
    """Numbers of rows."""

    encrypted: int = 0
    discarded: int = 0
    locked: int = 0  # by an open transaction, and so left as they were


def by_hand(runtime: Runtime, *, discard: bool) -> Encrypted:
    keyring = runtime.feature(Keyring)
    if not keyring.can_encrypt:
        raise StepwellError("secret_key_needed", f"there is no key to encrypt under; {HOW_TO_SET}")
    run = _Run(runtime, again=True, discard=discard)
    for _ in run.batches():
        give_way(runtime)
    return run.counts


def after_migrating(runtime: Runtime) -> None:
    """A wrong key must not stop a migration."""
    try:
        for _ in _unasked(runtime):
            give_way(runtime)
    except StepwellError as error:
        log.warning("The stored secrets are not all encrypted yet: %s", error)


class _Sweeping:
    def __init__(self, runtime: Runtime) -> None:
        self.batches: Iterator[None] | None = _unasked(runtime)
        self.not_before = runtime.clock.now()


def encrypt_secrets(runtime: Runtime) -> bool:
    """A duty of the sweep: one batch. Once a process has seen them all, it does nothing."""
    sweeping = runtime.local(_Sweeping)
    if sweeping.batches is None or runtime.clock.now() < sweeping.not_before:
        return False
    batches, sweeping.batches = sweeping.batches, None  # another thread's sweep now passes by
    try:
        next(batches)
    except StopIteration:
        return False
    except BaseException:
        sweeping.batches, sweeping.not_before = _unasked(runtime), runtime.clock.now() + _RETRY
        raise
    sweeping.batches = batches
    return True


def _unasked(runtime: Runtime) -> Iterator[None]:
    keyring = runtime.feature(Keyring)
    if keyring.for_tests or not keyring.can_encrypt:
        return
    with runtime.database.open() as tx:
        if last_runs.last_done(tx, _DONE):
            return
    run, is_long = _Run(runtime, again=False, discard=False), False
    for _ in run.batches():
        is_long = True
        yield
    if run.counts.locked:
        message = f"open transactions hold {run.counts.locked} rows with readable secrets"
        raise StepwellError("secrets_locked", message)
    if is_long:  # a short look is simply repeated by the next process
        with runtime.database.open() as tx:
            last_runs.take(tx, _DONE, timedelta())


class _Run:
    def __init__(self, runtime: Runtime, *, again: bool, discard: bool) -> None:
        self._runtime, self._again, self._discard = runtime, again, discard
        self._keyring = runtime.feature(Keyring)
        self.counts = Encrypted()

    def batches(self) -> Iterator[None]:
        """Pauses after each full batch."""
        for table in _TABLES:
            for rows in _pages(self._runtime, table):
                due = [row for row in rows if self._is_due(table, row)]
                if table is secrets and (due or self._again):
                    with self._runtime.database.open() as tx:
                        ended = links.drop_ended_keys(self._keyring, tx)
                    due = [row for row in due if row.values["name"] not in ended]
                if due:
                    self._rewrite(table, due)
                if len(rows) == BATCH:
                    yield

    def _is_due(self, table: Table, row: TableRow) -> bool:
        held = _keys_in(table, row)
        return None in held or (self._again and bool(held) and held != {self._keyring.current_id})

    def _rewrite(self, table: Table, due: list[TableRow]) -> None:
        keyring = self._keyring
        with self._runtime.database.open() as tx:
            if not self._discard:
                keyring.require(tx, "a secret")
            rows = encrypted.lock(tx, table, due)
            for row in rows:
                if self._discard and not all(map(keyring.can_read, _values(table, row).values())):
                    encrypted.rewrite(tx, table, row, _without_secrets(keyring, table))
                    self.counts.discarded += 1
                else:
                    encrypted.rewrite(tx, table, row, _encrypted(keyring, table, row))
                    self.counts.encrypted += 1
            if table is notifications:
                legible = (row for row in rows if keyring.can_read(row.values["encrypted"]))
                links.keep_keys_of(keyring, tx, (_wording(keyring, r).data for r in legible))
        self.counts.locked += len(due) - len(rows)


def readable_values(runtime: Runtime, table: Table, row: TableRow) -> dict[str, Any]:
    """A row's columns, with what is somebody's data, and not just a secret, decrypted."""
    keyring, values = runtime.feature(Keyring), dict(row.values)
    if table is notifications:
        del values["encrypted"]
        return values | _wording(keyring, row)._asdict()
    return values | {"url": keyring.decrypt(values["url"])} if table is endpoints else values


def stored_values(
    runtime: Runtime, table: Table, row: TableRow, changes: dict[str, Any]
) -> dict[str, Any]:
    """What to write for changes to the values that `readable_values` gave."""
    if table is not notifications or row.values["encrypted"] is None:
        return changes
    keyring = runtime.feature(Keyring)
    parts = {name: changes[name] for name in wording.Wording._fields if name in changes}
    return changes | wording.encrypted(keyring, _wording(keyring, row)._replace(**parts))


def _wording(keyring: Keyring, row: TableRow) -> wording.Wording:
    if (text := row.values["encrypted"]) is not None:
        return wording.decrypted(keyring, text)
    return wording.Wording._make(row.values[name] for name in wording.Wording._fields)


def _pages(runtime: Runtime, table: Table) -> Iterator[list[TableRow]]:
    names = (*encrypted.COLUMNS.get(table, ()), *_ALSO_READ.get(table, ()))
    selection, rows = encrypted.every_row(table), list[TableRow]()
    while True:
        with runtime.database.open() as tx:
            rows = selection.page(tx, rows[-1].key if rows else None, *(table.c[n] for n in names))
        yield rows
        if len(rows) < BATCH:
            return


def _values(table: Table, row: TableRow) -> dict[str, str]:
    held = {name: row.values[name] for name in encrypted.COLUMNS.get(table, ())}
    return {name: value for name, value in held.items() if value}


def _keys_in(table: Table, row: TableRow) -> set[str | None]:
    """The ids of the keys of a row's secrets, with None for one that is readable."""
    keys = set(map(key_id, _values(table, row).values()))
    is_readable = (
        (table is hooks and row.values["address"] is None)
        or (table is notifications and wording.has_link(row.values["data"]))
        or (table is deliveries and LINK_TOKEN.search(row.values["error"] or ""))
    )
    return keys | {None} if is_readable else keys


def _encrypted(keyring: Keyring, table: Table, row: TableRow) -> dict[str, Any]:
    if table is notifications:
        return wording.to_store(keyring, _wording(keyring, row))
    if table is deliveries:
        error = row.values["error"]
        return {"error": error and LINK_TOKEN.sub(HIDDEN, error)}
    values = {
        name: keyring.encrypt(keyring.decrypt(value)) for name, value in _values(table, row).items()
    }
    if table is hooks and row.values["address"] is None:
        values |= addresses.to_store(keyring, row.values["id"])
    return values or dict.fromkeys(encrypted.COLUMNS[table])


def _without_secrets(keyring: Keyring, table: Table) -> dict[str, Any] | None:
    """What is left of a row whose key is lost. An endpoint stays, since its deliveries do."""
    if table is endpoints:
        fresh = {"url": "", "secret": keyring.encrypt(new_secret()), "old_secret": None}
        return fresh | {"overlap_until": None, "disabled_reason": "key_lost"}
    return {"body": None} if table is answers else None


def check_secrets(runtime: Runtime, *, deep: bool) -> Iterator[Finding]:
    """Only a `deep` check reads the long tables, which hold copies of the others' secrets."""
    keyring, counts = runtime.feature(Keyring), Counter[str | None]()
    for table in _TABLES:
        for rows in _pages(runtime, table) if deep or table not in _LONG else ():
            for row in rows:
                # Most answers hold no secret, so a readable one shows nothing.
                counts.update(_keys_in(table, row) - ({None} if table is answers else set()))
    if not keyring.can_encrypt:
        with runtime.database.open() as tx:
            asking = runtime.settings.public_url and not links.has_key(tx)
        yield Finding(
            "warning" if asking else "note",
            "no_secret_key",
            "there is no key, so no endpoint or hook can be made"
            + (", and approvals wait for one to sign their links" if asking else ""),
            _sentence(HOW_TO_SET),
        )
    for held, count in counts.items():
        if held is None:
            yield Finding(
                "warning",
                "secrets_unencrypted",
                f"rows with secrets that anyone with a backup can read: {count}",
                "Run `stepwell encrypt-secrets`." if keyring.can_encrypt else _sentence(HOW_TO_SET),
            )
        elif not keyring.has(held):
            yield Finding(
                "error",
                "secret_key_missing",
                f"rows encrypted under a key that is not set here, with the id {held}: {count}",
                "Set it as STEPWELL_SECRET_KEY, or list it in STEPWELL_OLD_SECRET_KEYS. Work that"
                " needs them waits. If it is lost, see `stepwell encrypt-secrets --help`.",
            )
        elif held != keyring.current_id:
            yield Finding(
                "warning",
                "old_secret_key_in_use",
                f"rows encrypted under an old key, with the id {held}: {count}",
                "Once every process has the new key, run `stepwell encrypt-secrets`.",
            )


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
