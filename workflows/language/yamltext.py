"""YAML as another spelling of JSON: PyYAML reads the syntax, and JSON's rules give the values."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .errors import StepwellError
from .jsondata import Place, shown
from .jsontext import DEEPEST_LINE, MAX_NESTING, Refused, decoded, malformed, number
from .values import as_text

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?\Z")
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
# PyYAML leaves 1e3, 089, 0o17 and y bare, which other readers take for numbers and booleans.
_TYPED_ELSEWHERE = re.compile(r"([-+]?\.?[0-9][0-9_.]*(e[-+]?[0-9]+)?|[-+]?0o[0-7_]+|[yn])\Z", re.I)
_TEXT_TAG = "tag:yaml.org,2002:str"
_TAG_DIRECTIVE = re.compile("(?<![^\r\n\x85\u2028\u2029])%TAG[ \t]")


class _Fault(yaml.MarkedYAMLError):
    def __init__(self, reason: str, event: Any) -> None:
        super().__init__(problem=reason, problem_mark=event.start_mark)


def parse(
    data: bytes,
    where: str,
    room: int,
    lines: dict[Place, int] | None = None,
    respelled: dict[Place, str] | None = None,
) -> Any:
    """One document of at most `room` characters once its aliases are written out.

    `lines` is filled with the line of each value, and `respelled` with each number that would not
    be written again as it was, such as 1.10 or 1e3. Raises `invalid_yaml`.
    """
    text = decoded(data, where, "YAML")
    if found := _TAG_DIRECTIVE.search(text):  # libyaml compares each with all before it
        raise malformed(where, "YAML", "the directive %TAG is not read", text, found.start())
    try:
        return _Builder(_expanded(yaml.parse(text, _LOADER), room), lines, respelled).document()
    except yaml.reader.ReaderError as error:
        character = chr(int(error.character))
        reason, offset = f"the character {character!a} is not allowed", text.find(character)
        raise malformed(where, "YAML", reason, text, offset) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, where) from None


def dump(document: Any) -> str:
    """Text that `parse`, and any other reader of YAML, reads as the same JSON."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, where: str) -> StepwellError:
    reason, offset = str(error.problem), error.problem_mark.index if error.problem_mark else 0
    if text[offset : offset + 1] == "\t":
        reason = "YAML is indented with spaces, and there is a tab"
    elif (space := text.rfind(":\xa0", 0, offset + 2)) >= 0:
        reason, offset = "a colon is followed by a no-break space", space + 1
    elif error.context and error.context_mark:
        reason = f"{error.context} from line {error.context_mark.line + 1}, {reason}"
    return malformed(where, "YAML", reason, text, offset)


def _expanded(events: Iterator[Any], room: int) -> Iterator[Any]:
    """The events, with those of its anchor in the place of each alias."""
    given: list[Any] = []
    anchors: dict[str | None, slice | None] = {}  # None while the anchor's value is being read
    opened: list[tuple[str | None, int]] = []
    size = 0
    for event in events:
        meant = [event]
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = slice(len(given), len(given) + 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, len(given)))
            anchors[event.anchor] = None
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchors[anchor] = slice(start, len(given) + 1)
        elif isinstance(event, yaml.AliasEvent):
            if (span := anchors.get(event.anchor)) is None:
                fault = "is inside its own anchor" if event.anchor in anchors else "has no anchor"
                raise _Fault(f"the alias {shown(event.anchor)} {fault}", event)
            meant = given[span]
        for each in meant:
            size += len(getattr(each, "value", "")) + 2
        if size > room:
            raise _Fault(
                f"its content, with any aliases written out, passes {room} characters", event
            )
        given += meant
        yield from meant


class _Builder:
    def __init__(
        self,
        events: Iterator[Any],
        lines: dict[Place, int] | None,
        respelled: dict[Place, str] | None,
    ) -> None:
        self._respelled = {} if respelled is None else respelled
        self._events = events
        self._lines = lines

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                if documents:
                    raise _Fault("a file holds one document, and a second starts", event)
                first = next(self._events)
                documents.append(self._value(first, (), first))
        return documents[0] if documents else None

    def _value(self, event: Any, place: Place, named_by: Any) -> Any:
        if self._lines is not None and len(place) <= DEEPEST_LINE:
            self._lines[place] = named_by.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            if isinstance(value, float) and as_text(value) != event.value:
                self._respelled[place] = event.value
            return value
        _check_tag(event)
        if len(place) >= MAX_NESTING:
            raise _Fault("nested too deeply", event)
        if isinstance(event, yaml.MappingStartEvent):
            return self._object(place)
        return [self._value(item, (*place, n), item) for n, item in enumerate(self._inside())]

    def _object(self, place: Place) -> dict[str, Any]:
        members: dict[str, Any] = {}
        merged = None
        for key in self._inside():
            if not isinstance(key, yaml.ScalarEvent):
                raise _Fault('a key must be text; quote a value that starts with "{{"', key)
            merges = _is_plain(key) and key.value == "<<"
            if merged is not None if merges else key.value in members:
                raise _Fault(f"the key {shown(key.value)} is repeated", key)
            value = self._value(next(self._events), (*place, key.value), key)
            if merges:
                merged = _merged(value, key)
            else:
                members[key.value] = value
        return merged | members if merged else members

    def _inside(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _merged(value: Any, key: Any) -> dict[str, Any]:
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, dict) for part in parts):
        raise _Fault('"<<" merges an object, or a list of objects', key)
    return {name: item for part in reversed(parts) for name, item in part.items()}


def _scalar(event: Any) -> Any:
    if not _is_plain(event):
        return event.value
    if event.value in _WORDS:
        return _WORDS[event.value]
    try:
        return number(event.value) if _NUMBER.match(event.value) else event.value
    except Refused as error:
        raise _Fault(error.reason, event) from None


def _is_plain(event: Any) -> bool:
    _check_tag(event, _TEXT_TAG)
    return not (event.style or event.tag)


def _check_tag(event: Any, allowed: str | None = None) -> None:
    if event.tag not in (None, allowed):
        raise _Fault(f"the tag {shown(event.tag)} is not read; only !!str is", event)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML would lose Unicode's line breaks outside double quotes.
        quoted = _TYPED_ELSEWHERE.match(data) or re.search("[\n\x85\u2028\u2029]", data)
        return self.represent_scalar(_TEXT_TAG, data, '"' if quoted else None)


_Dumper.add_representer(str, _Dumper.represent_str)
