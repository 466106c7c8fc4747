"""Encrypting the secrets that stepwell stores, under keys that the database never holds.

A stored value is `enc1:<key id>:<nonce and AES-256-GCM ciphertext, in base64>`. Any other was
stored before there was a key, and is read as it is.
"""

import os
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from secrets import token_bytes, token_hex
from tempfile import NamedTemporaryFile
from typing import overload

from ..db.transaction import Transaction
from ..language.errors import StepwellError
from ..store.secrets import PREFIX, any_encrypted
from .runtime import Runtime

KEY_FILE = "secret_key"
HOW_TO_SET = (
    "set STEPWELL_SECRET_KEY in every process to one random key, such as `openssl rand -hex 32`"
    " prints, and keep it apart from the backups"
)

_ENCRYPTED = re.compile(rf"{PREFIX}([0-9a-f]{{8}}):([\w=-]+)")
_NONCE_BYTES = 12


def key_id(stored: str | None) -> str | None:
    """Of the key under which it is encrypted, if it is."""
    found = _ENCRYPTED.fullmatch(stored or "")
    return found[1] if found else None


class _Key:
    def __init__(self, text: str) -> None:
        # Slow to import, and most processes never need it.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        derived = HKDF(SHA256(), 36, salt=None, info=b"stepwell stored secrets").derive(
            text.encode(errors="surrogateescape")
        )
        self.cipher, self.id = AESGCM(derived[:32]), derived[32:].hex()


class Keyring:
    """Encrypts under one key, and decrypts under the old ones too."""

    def __init__(self, runtime: Runtime) -> None:
        self._settings = settings = runtime.settings
        self._file = None if settings.database_url else settings.home / KEY_FILE
        self._keys: dict[str, _Key] = {}
        self.for_tests: str | None = None  # a harness's, which stands in for a missing key

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The keys in the settings."""
        settings = self._settings
        return tuple(filter(None, (settings.secret_key, *settings.old_secret_keys)))

    @property
    def can_encrypt(self) -> bool:
        return bool(self._settings.secret_key or self.for_tests or self._file)

    @property
    def current_id(self) -> str | None:
        """None without a key. The embedded default's is not made for this."""
        text = self._settings.secret_key or self.for_tests or self._from_file()
        return self.id_of(text) if text else None

    def id_of(self, key: str) -> str:
        return self._key(key).id

    def require(self, tx: Transaction, what: str) -> None:
        """Before making `what`. Under a mistyped key, no other process could read it."""
        self.check(any_encrypted(tx))
        if not self.can_encrypt:
            message = f"{what} is stored encrypted, and there is no key; {HOW_TO_SET}"
            raise StepwellError("secret_key_needed", message)

    def has(self, wanted: str) -> bool:
        """Whether it has the key with this id."""
        return self._find(wanted) is not None

    def can_read(self, stored: str | None) -> bool:
        wanted = key_id(stored)
        return wanted is None or self.has(wanted)

    def check(self, *stored: str | None) -> None:
        """Raise `secret_key_missing` unless there is a key for each."""
        for each in stored:
            if not self.can_read(each):
                state = "another key" if self._settings.secret_key else "not set"
                raise StepwellError(
                    "secret_key_missing",
                    f"a stored secret is encrypted under the key with the id {key_id(each)}, and"
                    f" STEPWELL_SECRET_KEY is {state} here; set it to that key, or list that key"
                    " in STEPWELL_OLD_SECRET_KEYS",
                )

    def encrypt(self, text: str) -> str:
        """Only if `can_encrypt`."""
        key = self._key(self._settings.secret_key or self.for_tests or self._made_file())
        nonce = token_bytes(_NONCE_BYTES)
        data = nonce + key.cipher.encrypt(nonce, text.encode(), None)
        return f"{PREFIX}{key.id}:{urlsafe_b64encode(data).decode()}"

    @overload
    def decrypt(self, stored: str) -> str: ...

    @overload
    def decrypt(self, stored: None) -> None: ...

    def decrypt(self, stored: str | None) -> str | None:
        if not (found := _ENCRYPTED.fullmatch(stored or "")):
            return stored
        from cryptography.exceptions import InvalidTag

        self.check(stored)
        key = self._find(found[1])
        assert key is not None
        try:
            data = urlsafe_b64decode(found[2])
            return key.cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None).decode()
        except (InvalidTag, ValueError):
            message = "a stored secret has been altered in the database, and cannot be decrypted"
            raise StepwellError("secret_damaged", message) from None

    def _find(self, wanted: str) -> _Key | None:
        for text in (*self.given, self.for_tests, self._from_file()):
            if text and (key := self._key(text)).id == wanted:
                return key
        return None

    def _key(self, text: str) -> _Key:
        return self._keys.get(text) or self._keys.setdefault(text, _Key(text))

    def _from_file(self) -> str | None:
        """Read each time, since another process may make it at any moment."""
        if self._file:
            with suppress(FileNotFoundError):
                return self._file.read_text(encoding="utf-8").strip()
        return None

    def _made_file(self) -> str:
        assert self._file is not None
        if not self._file.exists():
            _create(self._file, token_hex(32))
        if not (text := self._from_file()):
            raise StepwellError("invalid_setting", f"{self._file} is empty; restore or delete it")
        return text


def _create(file: Path, text: str) -> None:
    """Whole or not at all, and for its owner alone. Of two that try at once, the first wins."""
    with NamedTemporaryFile("w", dir=file.parent, encoding="utf-8") as draft:
        print(text, file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, file)
