"""Copies of an instance with all its rows, in which chosen words differ from copy to copy."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import psycopg
from psycopg.sql import SQL, Composable, Identifier, Literal
from sqlalchemy import Table

from stepwell.workflows.store.tables import events, instances, metadata


def numbered(word: str, modulo: int | None = None) -> Composable:
    """The word with the copy's number, or with its remainder."""
    number = SQL("mod(n, {})").format(modulo) if modulo else SQL("n")
    return SQL("{} || {}").format(word, number)


def listed(texts: Sequence[str]) -> Composable:
    """The text at the copy's number."""
    return SQL("({}::jsonb ->> n)").format(json.dumps(texts))


def id_of_copy(model: str, number: int) -> str:
    return f"{model[:-8]}{number:08}"


def copy(
    url: str,
    model: str,
    count: int,
    words: Mapping[str, Composable],
    *,
    event: str | None = None,
    over: timedelta = timedelta(0),
    first: int = 1,
) -> None:
    """Copy `event` as often too. The copies' times are spread `over` the past."""
    sources = [(table, "instance_id", model) for table in metadata.tables.values()]
    sources = [(instances, "id", model), *(each for each in sources if each[1] in each[0].c)]
    if event:
        sources.append((events, "id", event))
    ids = {each: SQL("{} || lpad(n::text, 8, '0')").format(each[:-8]) for _, _, each in sources}
    last = first + count - 1
    age = SQL("({} - n) * {}").format(last, over / count)

    def copy_rows(table: Table, link: str, value: str) -> None:
        names = table.c.keys()
        columns = SQL(", ").join(map(Identifier, names))
        source = SQL("select {} from {} where {} = {}").format(
            columns, Identifier(table.name), Identifier(link), value
        )
        with psycopg.connect(url, autocommit=True) as connection:
            if not (rows := connection.execute(source).fetchall()):
                return
            changed = (
                _changed(name, [row[place] for row in rows], {**ids, **words}, age)
                for place, name in enumerate(names)
            )
            # No foreign key is checked, so the tables can be filled side by side.
            connection.execute("set session_replication_role = replica")
            connection.execute(
                SQL(
                    "insert into {} ({}) select {} from generate_series({}, {}) n,"
                    " lateral ({} and n is not null offset 0) model"
                ).format(
                    Identifier(table.name), columns, SQL(", ").join(changed), first, last, source
                )
            )

    with ThreadPoolExecutor(3) as pool:
        for done in [pool.submit(copy_rows, *source) for source in sources]:
            done.result()


def _changed(
    name: str, values: list[object], words: Mapping[str, Composable], age: Composable
) -> Composable:
    column: Composable = Identifier(name)
    if any(isinstance(value, datetime) for value in values):
        return SQL("{} - {}").format(column, age)
    for word, replacement in words.items():
        if any(isinstance(value, str) and word in value for value in values):
            column = SQL("replace({}, {}, {})").format(column, Literal(word), replacement)
    return column
