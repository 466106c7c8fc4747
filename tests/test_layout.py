"""SQL is built and run only in query modules, and no untyped row leaves one."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHECKED = ["workflows", "tasks", "src/stepwell"]

QUERY_MODULES = {"store", "queries", "tables.py", "queries.py"}
# What the query modules are built on, and the queries of the application's own models.
PLUMBING = {"db", "django", "mapped.py", "lookups.py"}
BUILD_NO_SQL = {
    *("Connection", "Engine", "Session", "URL", "Table", "Column", "Result", "DBAPIError"),
    *("AsyncConnection", "AsyncSession", "async_scoped_session", "object_mapper"),
}
RUN_SQL = {"run", "run_many", "search", "rows", "for_each"}
UNTYPED_ROWS = {"Row", "RowMapping", "Result", "CursorResult"}
NO_ROW = re.compile(r"dict\[str, Any\]|Column\w*\[Any\]")  # a JSON object, or part of a statement


def uses_of_sql(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names if each.name.startswith("sqlalchemy"))
            case ast.ImportFrom(str(module), names) if module.startswith("sqlalchemy"):
                yield from (each.name for each in names if each.name not in BUILD_NO_SQL)
            case ast.Attribute(ast.Name("tx") | ast.Attribute(_, "tx" | "_tx"), method):
                if method in RUN_SQL:
                    yield f"tx.{method}"


def untyped_results(source):
    """The public functions that give SQLAlchemy's rows, or `Any` in their place."""
    top = ast.parse(source).body
    for node in top + [
        each for kind in top if isinstance(kind, ast.ClassDef) for each in kind.body
    ]:
        if isinstance(node, ast.FunctionDef) and node.returns and not node.name.startswith("_"):
            annotation = ast.parse(NO_ROW.sub("object", ast.unparse(node.returns)))
            names = {each.id for each in ast.walk(annotation) if isinstance(each, ast.Name)}
            if names & {*UNTYPED_ROWS, "Any"}:
                yield node.name


def found_by(check, *, in_query_modules):
    files = [path.relative_to(ROOT) for each in CHECKED for path in (ROOT / each).rglob("*.py")]
    files = [
        path
        for path in files
        if not PLUMBING & set(path.parts)
        and bool(QUERY_MODULES & set(path.parts)) == in_query_modules
    ]
    assert files
    return [f"{path}: {each}" for path in files for each in check((ROOT / path).read_text())]


def test_only_query_modules_build_or_run_sql():
    assert found_by(uses_of_sql, in_query_modules=False) == []


def test_no_untyped_row_leaves_a_query_module():
    assert found_by(untyped_results, in_query_modules=True) == []


@pytest.mark.parametrize(
    ("check", "source", "expected"),
    [
        (uses_of_sql, "from sqlalchemy import Row, select", ["Row", "select"]),
        (uses_of_sql, "import sqlalchemy as sa", ["sqlalchemy"]),
        (uses_of_sql, "self._tx.run(table.delete())", ["tx.run"]),
        (uses_of_sql, "from sqlalchemy.orm import Session; tx.atomic()", []),
        (untyped_results, "def get() -> Row[tuple[str]] | None: ...", ["get"]),
        (untyped_results, "def page() -> Sequence[Sequence[Any]]: ...", ["page"]),
        (untyped_results, "def outputs() -> list[dict[str, Any]]: ...", []),
    ],
)
def test_the_checks_find_what_they_forbid(check, source, expected):
    assert list(check(source)) == expected
