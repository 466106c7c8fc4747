"""Looking into a `Json` column from SQL. No index serves `text_at`, so it is for small tables."""

from typing import Any

from sqlalchemy import ColumnElement, Text, literal_column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Extracted(FunctionElement[str]):
    type = Text()
    inherit_cache = True


@compiles(_Extracted, "postgresql")
def _extracted_postgresql(element: _Extracted, compiler: SQLCompiler, **kw: Any) -> str:
    column, *keys = (compiler.process(clause, **kw) for clause in element.clauses)
    return f"json_extract_path_text(CAST({column} AS json), {', '.join(keys)})"


@compiles(_Extracted)
def _extracted(element: _Extracted, compiler: SQLCompiler, **kw: Any) -> str:
    column, *keys = (compiler.process(clause, **kw) for clause in element.clauses)
    path = " || '.' || ".join(["'$'", *keys])
    return f"json_extract({column}, {path})"


class before(FunctionElement[str]):
    """The text before a marker. Unlike a cast to JSON, it cannot fail."""

    type = Text()
    inherit_cache = True


@compiles(before, "postgresql")
def _before_postgresql(element: before, compiler: SQLCompiler, **kw: Any) -> str:
    return f"split_part({compiler.process(element.clauses, **kw)}, 1)"


@compiles(before)
def _before(element: before, compiler: SQLCompiler, **kw: Any) -> str:
    text, marker = (compiler.process(clause, **kw) for clause in element.clauses)
    return f"substr({text}, 1, instr({text}, {marker}) - 1)"


def text_at(column: ColumnElement[Any], *keys: str) -> ColumnElement[str]:
    """The string under these keys, which must be constants; NULL if there is none."""
    return _Extracted(column, *(literal_column(f"'{key}'") for key in keys))
