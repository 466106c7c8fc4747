"""Settings, from STEPWELL_* variables and keywords."""

import logging
import os
import re
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    IPvAnyNetwork,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..language.errors import StepwellError, did_you_mean
from ..language.limits import Limits

log = logging.getLogger("stepwell")

QUEUE = "stepwell"


class Settings(BaseSettings, Limits, frozen=True):  # type: ignore[misc]
    """Times are in seconds."""

    model_config = SettingsConfigDict(env_prefix="STEPWELL_", env_ignore_empty=True)

    database_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    home: Path = Path(".stepwell")
    max_connections: int = Field(default=10, ge=2)
    pgbouncer: bool = False
    database_timeout: float = Field(default=10, ge=0.1, le=3600)
    dispatch: Literal["run_on", "broker", "inline"] = "run_on"
    timezone: str = "UTC"
    lease: float = Field(default=30, ge=0.1, le=86_400)
    step_timeout: float = Field(default=600, gt=0, le=31_536_000)
    threads: int = Field(default=1, ge=1, le=1000)
    async_concurrency: PositiveInt = 200
    sweep_interval: float = Field(default=0.2, ge=0.01, le=3600)
    max_attempts: PositiveInt = 3
    backoff: tuple[NonNegativeInt, ...] = Field(default=(30, 120, 600), min_length=1)
    jitter: float = Field(default=0.1, ge=0, le=1)
    key_days: int = Field(default=30, ge=1, le=36_500)
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    system_user: str | None = None
    public_url: str | None = None
    secret_key: str | None = Field(default=None, min_length=32, repr=False)
    old_secret_keys: tuple[Annotated[str, Field(min_length=32)], ...] = Field((), repr=False)
    allowed_hosts: tuple[str, ...] = ()
    session_hours: int = Field(default=12, ge=1, le=8760)
    max_request_bytes: int = Field(default=4 * 1024 * 1024, ge=1024)
    login_url: str | None = None
    logout_url: str | None = None
    flower_url: str | None = None
    link_days: int = Field(default=30, ge=1, le=365)
    webhook_window: int = Field(default=300, ge=1)
    webhook_timeout: float = Field(default=15, gt=0, le=300)
    allowed_networks: tuple[IPvAnyNetwork, ...] = ()
    on_subject_deleted: Literal["cancel", "keep"] = "cancel"
    metrics_port: int | None = Field(default=None, ge=1, le=65_535)
    metrics_host: str = Field(default="127.0.0.1", min_length=1)
    probe_port: int | None = Field(default=None, ge=1, le=65_535)
    probe_host: str = Field(default="127.0.0.1", min_length=1)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'"{name}" is not an IANA time zone') from None
        return name

    @field_validator("login_url", "logout_url")
    @classmethod
    def _is_a_page(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"(https?://[^\s/\\?#@]+(?=[/?#]|$)|/(?!/))[^\s\\]*", url):
            raise ValueError("must be like https://example.com/login or /login")
        return url

    @field_validator("public_url", "flower_url")
    @classmethod
    def _can_begin_a_link(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError("must be like https://example.com or https://example.com/prefix")
        return url

    @field_validator("allowed_hosts")
    @classmethod
    def _are_host_names(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        for host in hosts:
            if not re.fullmatch(r"\*|(\*\.)?[\w-]+(\.[\w-]+)*|\[[0-9a-fA-F:.]+\]", host):
                raise ValueError(f'"{host}" is not like example.com or *.example.com (no port)')
        return tuple(host.lower() for host in hosts)

    @field_validator("home")
    @classmethod
    def _outlasts_a_change_of_folder(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("lease", "step_timeout", "sweep_interval", "database_timeout", mode="before")
    @classmethod
    def _in_seconds(cls, value: object) -> object:
        return value.total_seconds() if isinstance(value, timedelta) else value

    @property
    def keys_kept(self) -> timedelta:
        return timedelta(days=self.key_days)


def read_settings(overrides: dict[str, Any]) -> Settings:
    for name in overrides.keys() - Settings.model_fields.keys():
        hint = did_you_mean(name, Settings.model_fields)
        raise StepwellError("invalid_setting", f'there is no setting "{name}"{hint}')
    for variable in os.environ:
        name = variable.lower().removeprefix("stepwell_")
        if variable.startswith("STEPWELL_") and name not in (*Settings.model_fields, "app"):
            for near in get_close_matches(name, Settings.model_fields, n=1):
                log.warning("%s is no setting; did you mean STEPWELL_%s?", variable, near.upper())
    given = {name: value for name, value in overrides.items() if value is not None}
    for name in ("database_url", "broker_url"):
        # Taken as unset, a missing secret would quietly put production's work in a local file.
        if given.get(name, os.environ.get(variable := f"STEPWELL_{name.upper()}")) == "":
            message = f"{variable} is empty; give a URL, or unset it to use a local file"
            raise StepwellError("invalid_setting", message)
    try:
        return Settings(**given)
    except ValidationError as error:
        faults = (f"STEPWELL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise StepwellError("invalid_setting", "; ".join(faults)) from None
    except ValueError as error:  # names the field in quotes
        variable = "STEPWELL_" + "".join(str(error).split('"')[1:2]).upper()
        raise StepwellError("invalid_setting", f"{variable} must be a list in JSON") from None
