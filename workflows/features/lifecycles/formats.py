"""The values of `format` that a form may use.

jsonschema's own checks pass anything for several formats unless optional packages are installed.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import urlsplit

from jsonschema import FormatChecker

from ...language.durations import parse_duration
from ...language.errors import StepwellError
from ...language.jsondata import shown

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:[0-5]\d)"
_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOST = rf"(?=.{{1,253}}\Z){_LABEL}(\.{_LABEL})*"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_URI = r"[A-Za-z][A-Za-z0-9+.-]*:([A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+"

# Each has its spelling, a function that raises if the meaning is wrong, and words for a message.
FORMATS: dict[str, tuple[str, Callable[[str], object], str]] = {
    "date": (_DATE, date.fromisoformat, 'a date such as "2030-01-31"'),
    "time": (_TIME, lambda text: time.fromisoformat(text.upper()), 'a time such as "09:00:00Z"'),
    "date-time": (
        f"{_DATE}[Tt]{_TIME}",
        lambda text: datetime.fromisoformat(text.upper()),
        'a date and time such as "2030-01-31T09:00:00Z"',
    ),
    "duration": (".+", parse_duration, 'a duration such as "P2D" or "PT4H"'),
    "email": (rf"(?=[^@]{{1,64}}@){_ATOM}(\.{_ATOM})*@{_HOST}", str, "an e-mail address"),
    "hostname": (_HOST, str, "a host name"),
    "ipv4": (".+", IPv4Address, "an IPv4 address"),
    "ipv6": ("[^%]+", IPv6Address, "an IPv6 address"),
    "uri": (_URI, lambda text: urlsplit(text).port, 'a URI such as "https://example.com/"'),
    "uuid": ("(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", str, "a UUID"),
}


def _check(name: str, value: object) -> bool:
    if not isinstance(value, str):
        return True
    spelling, parse, wanted = FORMATS[name]
    refusal = StepwellError("invalid_trigger_input", f"must be {wanted}, not {shown(value)}")
    if not re.fullmatch(spelling, value, re.ASCII):
        raise refusal
    try:
        parse(value)
    except (ValueError, StepwellError):
        raise refusal from None
    return True


def checker() -> FormatChecker:
    made = FormatChecker(())
    for name in FORMATS:
        made.checks(name, StepwellError)(partial(_check, name))
    return made
