"""What publishing checks in a `stepwell.http` node."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

from ...language.errors import StepwellError
from ...language.jsondata import Place, shown
from ...language.names import ERROR, spelled
from ...language.secret_names import Secrecy, secrecy_of
from ...language.validation import NodeCheck
from ...language.values import as_text, is_reference
from ..webhooks_out.guard import Network, Target, check_url, read_url
from .config import (
    MAX_TIMEOUT,
    PLACEHOLDER,
    VALUE_PARTS,
    names_a_secret,
    retry_on,
    timeout_of,
    values_in,
)
from .request import check_header, checked_segment
from .secrets import Secret, unknown

_STATUS = r"[2-5]([0-9][0-9]|xx)"
_HEADER_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}"
_OWN_HEADERS = "accept-encoding|connection|content-length|expect|host|te|transfer-encoding|upgrade"
_USE_A_SECRET = 'register it with wf.secret() and write {"secret": "its_name"} in its place'


def check_node(config: dict[str, Any], check: NodeCheck, allowed: Sequence[Network]) -> None:
    for part in ("url", *VALUE_PARTS):
        if part not in ("url", "body") and is_reference(config.get(part)):
            message = (
                f"the names in {part} must be written out; only their values may be references"
            )
            check.invalid(message, part, keyword="type", expected="object")
            return
        check.value(config.get(part), part)
    target = _check_url(config["url"], check, allowed)
    _check_path(config, check)
    _check_headers(config.get("headers") or {}, check)
    for place, value in values_in(config):
        if names_a_secret(value):
            _check_secret(value, target, check.at(*place))
        elif not is_reference(value):
            _check_literal(place, value, check)
    if "body" in config and config.get("method", "GET") in ("GET", "HEAD"):
        check.invalid('needs a method such as "POST"', "body", keyword="dependentRequired")
    if not 0 < timeout_of(config) <= MAX_TIMEOUT:
        message = f"must be above 0 and at most {MAX_TIMEOUT} seconds"
        check.invalid(message, "timeout", keyword="maximum", expected=MAX_TIMEOUT)
    for status, outcome in (config.get("outcomes") or {}).items():
        if not spelled(status, _STATUS):
            message = f'{shown(status)} is not a status from 200 to 599, or a class such as "2xx"'
            check.invalid(message, "outcomes", status, keyword="propertyNames")
        if outcome == ERROR:
            message = f'"{ERROR}" is the edge that a failure takes; leave the status out to take it'
            check.invalid(message, "outcomes", status, keyword="not")
    for index, status in enumerate(retry_on(config)):
        if status in (config.get("outcomes") or {}):
            message = f"{status} is in outcomes too, so it is a result and would never be retried"
            check.invalid(message, "retry_on", index, keyword="not")


@contextmanager
def _reported(check: NodeCheck, *place: str | int) -> Iterator[None]:
    try:
        yield
    except StepwellError as error:
        # The workers may be allowed networks that the publishing process is not.
        report = check.warning if error.code == "address_refused" else check.error
        report(error.code, error.message, *place)


def _check_url(url: Any, check: NodeCheck, allowed: Sequence[Network]) -> Target | None:
    if is_reference(url):
        return None
    if re.match(r"[^/]*//[^/?#]*@", url):
        message = f"the URL holds a user name or password; send it in a header: {_USE_A_SECRET}"
        check.error("literal_credential", message, "url")
        return None
    target = None
    with _reported(check, "url"):
        target = read_url(url)
        for name, value in parse_qsl(urlsplit(url).query):
            if not PLACEHOLDER.fullmatch(value):
                _check_credential(name, False, check.at("url"))
        check_url(url, allowed)
    return target


def _check_path(config: Mapping[str, Any], check: NodeCheck) -> None:
    url, given = config["url"], config.get("path") or {}
    wanted = [] if is_reference(url) else PLACEHOLDER.findall(url)
    for name in dict.fromkeys(wanted):
        if name not in given:
            message = f"path has no value for {shown(name)}{check.report.near(name, given)}"
            check.invalid(message, "url", keyword="required", expected=name)
    for name in given:
        if name not in wanted:
            message = f"the URL must be written out, with {{{name}}} in it"
            check.invalid(message, "path", name, keyword="additionalProperties")


def _check_headers(headers: Mapping[str, Any], check: NodeCheck) -> None:
    seen = set()
    for name in headers:
        fault = None
        if not spelled(name, _HEADER_NAME):
            fault = "is not a header's name"
        elif spelled(name.lower(), _OWN_HEADERS):
            fault = "is set by stepwell"
        elif name.lower() in seen:
            fault = "is given twice"
        if fault:
            check.invalid(f"{shown(name)} {fault}", "headers", name, keyword="propertyNames")
        seen.add(name.lower())


def _check_secret(written: dict[str, Any], target: Target | None, check: NodeCheck) -> None:
    if not isinstance(written.get("prefix", ""), str):
        check.invalid("must be text", "prefix", keyword="type", expected="string")
    name = written["secret"]
    usable = cast(Mapping[str, Secret], check.graph.lookup.names("secret") or {})
    if name not in usable:
        hint = check.report.near(name, usable) or "; the application registers it with wf.secret()"
        check.error("unknown_secret", unknown(name) + hint, "secret", name=name)
    elif target:
        with _reported(check, "secret"):
            usable[name].check_bound(target)


def _check_literal(place: Place, value: Any, check: NodeCheck) -> None:
    part = place[0]
    if isinstance(value, dict) and part != "body":
        message = 'an object here is {"ref": path}, or {"secret": name} with an optional "prefix"'
        check.invalid(message, *place, keyword="type")
    elif not isinstance(value, dict | list):
        if part != "body":
            check.used_as_text(value, *place)
        with _reported(check, *place):
            if part == "headers":
                check_header(as_text(value) or "", place)
            elif part == "path":
                checked_segment(as_text(value), place)
        if value and not isinstance(value, bool):
            name = next(step for step in reversed(place) if isinstance(step, str))
            _check_credential(name, part == "headers", check.at(*place))


def _check_credential(name: str, is_header: bool, check: NodeCheck) -> None:
    """Never quotes the value."""
    secrecy = secrecy_of(name)
    if secrecy is Secrecy.PLAIN or (is_header and name.lower().endswith("token")):
        message = f"{shown(name)} holds a credential, which every version would keep"
        check.error("literal_credential", f"{message}; {_USE_A_SECRET}")
    elif secrecy:
        check.warning("literal_credential", f"if {shown(name)} holds a credential, {_USE_A_SECRET}")
