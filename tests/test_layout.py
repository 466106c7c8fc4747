"""SQL is built and run only in query modules, and no untyped row leaves one."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHECKED = ["workflows/features"]

QUERY_FOLDERS = {"db", "store", "django", "queries"}
QUERY_FILES = {"tables.py", "queries.py", "mapped.py"}
BUILD_NO_SQL = {"Connection", "Engine", "Session", "URL"}
RUN_SQL = {"run", "run_many", "search", "rows", "for_each", "connection"}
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
    for node in ast.walk(ast.parse(source)):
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
        if (path.name in QUERY_FILES or bool(QUERY_FOLDERS & set(path.parts))) == in_query_modules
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
