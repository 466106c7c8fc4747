"""Public holidays, from the `holidays` package."""

import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

from ...language.errors import StepwellError
from ...language.jsondata import shown

# The package takes any of its own attributes for a country.
_COUNTRY = re.compile("[A-Z]{2}")


def region_code(written: object) -> str:
    """A country or subdivision that the package knows, as in "DE-BY". Raises `invalid_calendar`."""
    import holidays

    country: object
    if isinstance(written, str):
        country, dash, rest = written.partition("-")
        subdivision = rest if dash else None
    elif isinstance(written, Mapping) and written.keys() <= {"country", "subdivision"}:
        country, subdivision = written.get("country"), written.get("subdivision")
    else:
        forms = '"DE", "DE-BY" or {"country": "DE", "subdivision": "BY"}'
        raise _invalid(f"write {forms}, not {shown(written)}")
    if not (isinstance(country, str) and _COUNTRY.fullmatch(country)):
        raise _invalid(f'{shown(country)} is not a country code of two capitals, such as "DE"')
    try:
        known = holidays.country_holidays(country).subdivisions
    except NotImplementedError:
        raise _invalid(f'none are known for the country "{country}"') from None
    if subdivision is None:
        return country
    if subdivision not in known:
        choice = ", ".join(known) or "none"
        raise _invalid(f"{country} has no subdivision {shown(subdivision)}; it has {choice}")
    return f"{country}-{subdivision}"


@lru_cache(maxsize=4096)
def holidays_in(region: str, year: int) -> frozenset[date]:
    """A set for each year: the package's own object fills itself as it is read, with no lock."""
    import holidays

    country, _, subdivision = region.partition("-")
    return frozenset(holidays.country_holidays(country, subdiv=subdivision or None, years=year))


def _invalid(reason: str) -> StepwellError:
    return StepwellError("invalid_calendar", f"holidays: {reason}", {"field": "holidays"})
