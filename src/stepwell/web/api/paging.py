"""Lists as pages: `{"items": […], "next": cursor or null}`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from ulid import ULID

from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown

T = TypeVar("T")
MAX_LIMIT = 500


@dataclass(frozen=True)
class Page(Generic[T]):
    """Pass `next` as `cursor` for the following page. It is null on the last."""

    items: list[T]
    next: str | None


@dataclass(frozen=True)
class Pager:
    cursor: str | None
    limit: int

    @property
    def size(self) -> int:
        """How many to fetch: one more than is shown tells whether another page follows."""
        return self.limit + 1

    def page(self, fetched: Sequence[T], mark: Callable[[T], object]) -> Page[T]:
        """`fetched` has up to `size` items past the cursor. `mark` gives an item's cursor."""
        items = list(fetched[: self.limit])
        return Page(items, str(mark(items[-1])) if len(fetched) > self.limit else None)

    def by_name(self, everything: Iterable[T], name: Callable[[T], str]) -> Page[T]:
        """For a list that the interface gives whole."""
        later = [each for each in everything if name(each) > (self.cursor or "")]
        return self.page(sorted(later, key=name), name)

    def read(self, parse: Callable[[str], T]) -> T | None:
        """The cursor, where it is not text to the interface. `parse` raises ValueError."""
        try:
            return None if self.cursor is None else parse(self.cursor)
        except ValueError:
            message = f"the cursor {shown(self.cursor)} is not one that this list gave"
            raise StepwellError("invalid_argument", message) from None

    def read_id(self) -> str | None:
        """The cursor of a list that is paged by ids."""
        return self.read(lambda text: str(ULID.from_str(text.upper())).lower())


async def _pager(
    cursor: Annotated[str | None, Query(min_length=1, max_length=255)] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 50,
) -> Pager:
    return Pager(cursor, limit)


Paging = Annotated[Pager, Depends(_pager)]
