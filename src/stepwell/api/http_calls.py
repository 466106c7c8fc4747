"""`wf.secret`."""

from collections.abc import Callable, Collection
from types import EllipsisType
from typing import Any, overload

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.features.http_calls.secrets import Secrets

from .tenancy import F

Source = str | Callable[[], str | None] | Callable[[Any], str | None]


class SecretSetup:
    runtime: Runtime

    @overload
    def secret(
        self, name: str, *, hosts: Collection[str], shared: bool = False
    ) -> Callable[[F], F]: ...

    @overload
    def secret(
        self, name: str, value: Source, *, hosts: Collection[str], shared: bool = False
    ) -> None: ...

    def secret(
        self,
        name: str,
        value: Source | EllipsisType = ...,
        *,
        hosts: Collection[str],
        shared: bool = False,
    ) -> Callable[[F], F] | None:
        """Let `stepwell.http` send `{"secret": name}` to `hosts`. Without `value`, a decorator.

        `function(owner)` gives each owner's own, or None. Text, or a function that needs no
        argument, is app-wide: an owner's graphs may use it only if it is `shared`.
        """
        secrets = self.runtime.feature(Secrets)

        def register(function: F) -> F:
            secrets.add(name, function, hosts, shared)
            return function

        if value is ...:
            return register
        secrets.add(name, value, hosts, shared)
        return None
