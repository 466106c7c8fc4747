"""What a revision may do to the tables of the last release, whose processes are still running."""

import re
from contextlib import contextmanager

from sqlalchemy import event

from stepwell.workflows.db import migrating

# Each query gives a table, a name within it, and then what must not change.
_TABLES = """
SELECT relname, '', relfilenode FROM pg_class WHERE relkind = 'r' AND relname ~ '^stepwell_'
"""
_COLUMNS = """
SELECT table_name, column_name, concat_ws(' ', data_type, character_maximum_length),
    column_default, is_nullable = 'NO'
FROM information_schema.columns WHERE table_name ~ '^stepwell_'
"""
_NAMES = "array(SELECT attname::text FROM pg_attribute WHERE attrelid = {} AND attnum = ANY({}))"
_INDEXES = f"""
SELECT indrelid::regclass::text, indexrelid::regclass::text, pg_get_indexdef(indexrelid),
    indisunique, {_NAMES.format("indrelid", "indkey")}
FROM pg_index WHERE indrelid::regclass::text ~ '^stepwell_'
"""
_CONSTRAINTS = f"""
SELECT conrelid::regclass::text, conname, contype, confrelid::regclass::text, confdeltype,
    {_NAMES.format("conrelid", "conkey")}
FROM pg_constraint WHERE contype IN ('c', 'f', 'x') AND conrelid::regclass::text ~ '^stepwell_'
"""
_CHANGES_ROWS = re.compile(r'\b(?:UPDATE|DELETE\s+FROM|TRUNCATE(?:\s+TABLE)?)\s+"?(\w+)', re.I)


def breaches(connection, released):
    """Applies every revision to an empty PostgreSQL database, and says what breaks the rules."""
    revisions = migrating.revisions()
    for revision in revisions:
        if revision.number <= released:
            migrating.apply(connection, revision)
            for index in revision.indexes:
                index.create(connection)
    old, found = _catalogue(connection), []
    for revision in revisions:
        if revision.number > released:
            found += [
                f"{revision.number} {breach}"
                for breach in _check(connection, revision, old, released)
            ]
    return found


def retired(until):
    """What no code from that revision on uses: tables, and `table.name` for a column or index."""
    return {name for r in migrating.revisions() if r.number <= until for name in r.retires}


def _check(connection, revision, old, released):
    before = _catalogue(connection)
    with _statements(connection) as statements:
        migrating.apply(connection, revision)
    applied = _catalogue(connection)
    for index in revision.indexes:
        index.create(connection)
    after = _catalogue(connection)
    tables = {table for table, _ in old["table"]}

    if revision.oldest > released:
        yield f"shuts out the last release, whose revision is {released}"
    for statement in statements:
        for table in tables.intersection(_CHANGES_ROWS.findall(statement)):
            yield f"changes rows of {table} while it holds its locks"
    for table, name in applied["index"].keys() - before["index"].keys():
        if table in tables:
            yield f"blocks writes to {table} while it builds {name}; list it in `indexes`"
    yield from _losses(old, before, after, retired(revision.oldest))
    yield from _demands(old, before, after, tables)


def _losses(old, before, after, free):
    for kind, things in old.items():
        for key in things.keys() & before[kind].keys():
            was, now, name = before[kind][key], after[kind].get(key), ".".join(filter(None, key))
            loosened = kind == "column" and now == (*was[:2], False)
            if now is None and free.isdisjoint((name, key[0])):
                yield f"removes or renames the {kind} {name}"
            elif now not in (None, was) and not loosened:
                yield f"{'rewrites' if kind == 'table' else 'changes'} the {kind} {name}"


def _demands(old, before, after, tables):
    """What could refuse a statement of the last release, which leaves new columns alone."""

    def added(kind):
        return [(*key, *facts) for key, facts in after[kind].items() if key not in before[kind]]

    def is_left_null(table, column):
        return (table, column) not in old["column"] and not after["column"][table, column][1]

    for table, name, _, default, required in added("column"):
        if table in tables and required and default is None:
            yield f"adds the required column {table}.{name} with no default"
    for table, name, _, unique, columns in added("index"):
        if table in tables and unique and not any(is_left_null(table, c) for c in columns):
            yield f"tightens {table} with the unique index {name}"
    for table, name, kind, parent, on_delete, columns in added("constraint"):
        if table in tables and not (kind == "f" and all(is_left_null(table, c) for c in columns)):
            yield f"tightens {table} with the constraint {name}"
        elif parent in tables and on_delete not in "cn":
            yield f"keeps rows of {parent} from being deleted; give {name} an ON DELETE"


def _catalogue(connection):
    queries = {"table": _TABLES, "column": _COLUMNS, "index": _INDEXES, "constraint": _CONSTRAINTS}
    return {
        kind: {
            row[:2]: row[2:]
            for row in connection.exec_driver_sql(query)
            if row[0] != "stepwell_version"
        }
        for kind, query in queries.items()
    }


@contextmanager
def _statements(connection):
    seen = []

    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    event.listen(connection, "before_cursor_execute", note)
    yield seen
    event.remove(connection, "before_cursor_execute", note)
