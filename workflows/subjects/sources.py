"""Where a subject's or an owner's record comes from: a mapped class, an adapter or stepwell."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from ..db.database import Database
from ..db.sessions import Admit, HostSession
from ..db.transaction import Transaction
from ..language.errors import StepwellError
from ..language.fields import Field, read_value
from ..language.jsondata import plain
from ..store import records
from .mapped import Model, attribute_of, comparisons, identity


class Reader:
    """Reaches records: through the caller's transaction, which sees its own uncommitted ones."""

    def __init__(
        self, database: Database, tx: Transaction | None = None, admit: Admit | None = None
    ) -> None:
        self._database, self._admit = database, admit
        self._tx = tx
        self._session: HostSession | None = None
        self._leave = database.visit()

    @property
    def own_session(self) -> HostSession:
        if self._session is None:
            # The engine's own connections are tuned for its statements, and have no transaction
            # in which an owner context could set anything.
            callers = self._tx.connection if self._tx and not self._tx.own else None
            self._session = HostSession(callers or self._database.engine(own=False), self._admit)
        return self._session

    @property
    def session(self) -> Session:
        return (self._tx and self._tx.session) or self.own_session

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        if self._tx:
            yield self._tx
        else:
            with self._database.open() as tx:
                yield tx

    @property
    def has_changes(self) -> bool:
        return self._session is not None and self._session.has_changes

    def release(self) -> None:
        """Give the connection back, so that a long handler holds no transaction open."""
        if self._session is not None:
            self._session.end_reading()
        self._leave()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        if self._session is not None:
            self._session.close()
        self._leave()


@dataclass(frozen=True, slots=True)
class Subject:
    """A loaded record. Graphs read only its declared `fields`; handlers get `value`."""

    type: str
    id: str
    owner: str
    value: Any
    fields: Mapping[str, Field]

    def raw(self, name: str) -> object:
        field = self.fields[name]
        found = _follow(self.value, field.path or name)
        return _id_of(found) if field.type == "party" else found


def _follow(value: Any, path: str) -> Any:
    for part in path.split("."):
        value = value.get(part) if isinstance(value, Mapping) else attribute_of(value, part)
    return value


def _id_of(value: Any) -> Any:
    """A related record's id, or the value itself if it is one."""
    return identity(value) or getattr(value, "id", value)


class Source:
    """The records of one type."""

    def __init__(self, name: str, fields: Mapping[str, Field], owner_path: str | None) -> None:
        self.name = name
        self.fields = fields
        self.owner_path = owner_path
        self.has_owner = owner_path is not None

    def load(self, reader: Reader, record_id: str) -> Subject | None:
        raise NotImplementedError

    def write(self, reader: Reader, record_id: str, name: str, value: Any) -> None:
        raise NotImplementedError

    def page(
        self,
        reader: Reader,
        owner: str,
        where: dict[str, Any] | None,
        after: str | None,
        limit: int,
    ) -> Mapping[str, Subject | None]:
        """The next ids in order, each with its record if that came with it.

        `owner` and `where` may be used to leave some out.
        """
        raise NotImplementedError

    def identify(self, record: object) -> str | None:
        """The id of a caller's object, if it is of this type."""
        return None

    def recognise(self, reader: Reader, record_id: str, record: object) -> Subject:
        """The subject that a caller's object is."""
        return self._subject(record_id, record)

    def _subject(self, record_id: object, record: Any) -> Subject:
        owner = _id_of(_follow(record, self.owner_path)) if self.owner_path else None
        return Subject(
            self.name, str(record_id), "" if owner is None else str(owner), record, self.fields
        )


class MappedSource(Source):
    def __init__(
        self, name: str, fields: Mapping[str, Field], owner_path: str | None, mapped: Model
    ) -> None:
        super().__init__(name, fields, owner_path)
        self.mapped = mapped
        paths = [field.path or key for key, field in fields.items()]
        mapped.declare([*paths, owner_path] if owner_path else paths)

    def load(self, reader: Reader, record_id: str) -> Subject | None:
        record = self.mapped.get(reader.session, record_id)
        return None if record is None else self._subject(identity(record), record)

    def write(self, reader: Reader, record_id: str, name: str, value: Any) -> None:
        record = self.mapped.get(reader.session, record_id, lock=True)
        if record is None:
            raise missing(self.name, record_id)
        self.mapped.set(record, self.fields[name].path or name, value)

    def page(
        self,
        reader: Reader,
        owner: str,
        where: dict[str, Any] | None,
        after: str | None,
        limit: int,
    ) -> Mapping[str, Subject | None]:
        owned = (self.owner_path, owner) if owner and self.owner_path else None
        narrowed = comparisons(where or {}, self.fields)
        found = self.mapped.page(
            reader.session, after=after, limit=limit, owner=owned, where=narrowed
        )
        return {str(identity(each)): self._subject(identity(each), each) for each in found}

    def identify(self, record: object) -> str | None:
        if not isinstance(record, self.mapped.model):
            return None
        record_id = self.mapped.flushed_id(record)
        if record_id is None:
            raise StepwellError(
                "subject_missing",
                f"this {self.name} is not stored yet; save it first,"
                " or add it to a session and pass that as session=",
            )
        return str(record_id)

    def recognise(self, reader: Reader, record_id: str, record: object) -> Subject:
        """As the reader sees it: the object may be expired, and of a session that cannot load."""
        stored = self.load(reader, record_id)
        if stored is None:  # a worker might look before the caller's commit
            raise StepwellError(
                "subject_missing", f'{self.name} "{record_id}" is not committed; pass its session='
            )
        return stored


class SubjectAdapter(Protocol):
    """Records from any other source: objects or mappings. Only `load` is required.

    `write(id, field, value)` serves `set_field`, `page(owner, after, limit)` gives `for_each`
    the next ids in order, and `identify(record)` gives the id of an object of its own, else None.
    """

    def load(self, record_id: str, /) -> object | None: ...


class AdaptedSource(Source):
    def __init__(
        self, name: str, fields: Mapping[str, Field], owner_path: str | None, adapter: Any
    ) -> None:
        super().__init__(name, fields, owner_path)
        self._adapter = adapter
        self._method("load")
        if any(field.writable for field in fields.values()):
            self._method("write")

    def load(self, reader: Reader, record_id: str) -> Subject | None:
        record = self._adapter.load(record_id)
        return None if record is None else self._subject(record_id, record)

    def write(self, reader: Reader, record_id: str, name: str, value: Any) -> None:
        self._adapter.write(record_id, self.fields[name].path or name, value)

    def page(
        self,
        reader: Reader,
        owner: str,
        where: dict[str, Any] | None,
        after: str | None,
        limit: int,
    ) -> Mapping[str, Subject | None]:
        return dict.fromkeys(map(str, self._method("page")(owner or None, after, limit)))

    def identify(self, record: object) -> str | None:
        record_id = self._adapter.identify(record) if hasattr(self._adapter, "identify") else None
        return None if record_id is None else str(record_id)

    def _method(self, name: str) -> Any:
        if not hasattr(self._adapter, name):
            raise StepwellError(
                "adapter_missing",
                f'"{self.name}" needs a mapped class, or an adapter with a `{name}` method',
            )
        return getattr(self._adapter, name)


class KeptSource(Source):
    """Records in stepwell's own table."""

    def __init__(self, name: str, fields: Mapping[str, Field], zone: ZoneInfo) -> None:
        super().__init__(name, fields, None)
        self.has_owner = True
        self.zone = zone

    def load(self, reader: Reader, record_id: str) -> Subject | None:
        with reader.transaction() as tx:
            row = records.get(tx, self.name, record_id)
        return next(self._kept([row])) if row else None

    def write(self, reader: Reader, record_id: str, name: str, value: Any) -> None:
        with reader.transaction() as tx:
            if records.get(tx, self.name, record_id) is None:
                raise missing(self.name, record_id)
            row = records.lock(tx, self.name, record_id, "")
            stored = row.fields | {name: plain(value, name, "invalid_value")}
            records.save(tx, self.name, record_id, row.owner, stored)

    def page(
        self,
        reader: Reader,
        owner: str,
        where: dict[str, Any] | None,
        after: str | None,
        limit: int,
    ) -> Mapping[str, Subject | None]:
        with reader.transaction() as tx:
            rows = records.page(tx, self.name, owner, after, limit)
        return {subject.id: subject for subject in self._kept(rows)}

    def _kept(self, rows: Iterable[records.RecordRow]) -> Iterator[Subject]:
        for row in rows:
            value = {
                name: read_value(self.fields[name], stored, self.zone)
                for name, stored in row.fields.items()
                if name in self.fields
            }
            yield Subject(self.name, row.id, row.owner, value, self.fields)


def missing(subject_type: str, subject_id: str) -> StepwellError:
    return StepwellError("subject_missing", f'there is no {subject_type} "{subject_id}"')
