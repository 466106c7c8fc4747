"""The step types that an application defines with `@wf.step`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel

from ..language.controls import limits_of
from ..language.errors import StepwellError
from ..language.jsondata import shown
from ..language.shapes import Shape
from ..language.validation import NodeCheck
from ..language.validation.controls import check_step_keys
from ..language.validation.host_config import check_host_config
from ..language.values import has_reference
from . import host_options
from .config_model import check_literal_config, read_config
from .context import StepContext
from .contract import StepType
from .results import Complete, Result, Wait

_CLASS_HOOKS = ("handle", "resume", "cancel", "reassign", "simulate")
_KEYS = "_stepwell_types"


def host_step(
    key: str,
    target: Callable[..., Any],
    *,
    config: host_options.Config | None = None,
    outcomes: Iterable[str] | None = None,
    queue: str | None = None,
    timeout: float | timedelta | None = None,
    retry: Mapping[str, Any] | None = None,
    concurrency: host_options.Limited | None = None,
    rate: host_options.Limited | None = None,
    priority: int | None = None,
    exclusive: bool = False,
) -> StepType:
    """Make a step type of a function or a class. Raises `invalid_step_type`."""
    host_options.check_key(key)
    try:
        hooks = _hooks_of(target)
        kind = AsyncHostStep if any(hooks.values()) else HostStep
        step = kind(key, target, hooks)
        if isinstance(target, type):
            config = getattr(target, "config", None) if config is None else config
            outcomes = getattr(target, "outcomes", None) if outcomes is None else outcomes
        step.config_schema = host_options.config_schema(config)
        step.config_model = host_options.config_model(config)
        step.all_outcomes = host_options.outcomes(outcomes)
        step.queue = host_options.queue(queue)
        step.timeout = host_options.timeout(timeout)
        step.retry = host_options.retry(retry)
        step.exclusive = host_options.exclusive(exclusive)
        controls = host_options.controls(concurrency=concurrency, rate=rate, priority=priority)
        step.limits, step.priority = limits_of(controls), int(controls.get("priority", 0))
    except StepwellError as fault:
        raise StepwellError(host_options.CODE, f"step {key}: {fault.message}") from None
    with suppress(AttributeError):  # a bound method takes no attributes
        setattr(target, _KEYS, keys_of(target) | {key})
    return step


def keys_of(target: object) -> frozenset[str]:
    """The step types that a function or a class was registered as. Subclasses inherit none."""
    keys: frozenset[str] = getattr(target, "__dict__", {}).get(_KEYS, frozenset())
    return keys


class HostStep(StepType):
    """A class is instantiated for each call, so attempts share no state through `self`."""

    external = True
    takes_escalations = True
    cancel_only_tidies = False
    config_model: type[BaseModel] | None = None

    def __init__(self, key: str, target: Callable[..., Any], hooks: Mapping[str, bool]) -> None:
        self.key = self.label = key
        self.target = target
        self.hooks = hooks  # each hook that the target has, and whether it is `async def`
        self.description = inspect.cleandoc(target.__doc__ or "").partition("\n\n")[0]
        self.has_cancel = "cancel" in hooks
        self.own_actions = ("reassign",) if "reassign" in hooks else ()
        self.cancel_on_failure = bool(getattr(target, "cancel_on_failure", False))
        self._is_class = isinstance(target, type)

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.config_schema, references_fit=True)

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check_host_config(config, self.config_schema, check)
        check_step_keys(self.limits, check)
        if self.config_model and not any(map(has_reference, config.values())):
            check_literal_config(self.config_model, config, check)

    def handle(self, ctx: StepContext) -> Result | Awaitable[Result]:
        return self.result(self.hook("handle")(ctx), ctx)

    def resume(self, ctx: StepContext) -> Result | Awaitable[Result]:
        if "resume" not in self.hooks:
            return self.default_resume(ctx)
        return self._resumed(self.hook("resume")(ctx), ctx)

    def cancel(self, ctx: StepContext) -> Awaitable[None] | None:
        if self.has_cancel:
            self.hook("cancel")(ctx)
        return None

    def hook(self, name: str) -> Callable[..., Any]:
        """The callable for one of `hooks`; of a class, on a new instance."""
        hook: Callable[..., Any] = getattr(self.target(), name) if self._is_class else self.target
        model = self.config_model
        if model is None:
            return hook

        def with_model(ctx: StepContext, *more: object) -> Any:
            # A step that has begun must be able to end, so later hooks fail only if they look.
            ctx.read_config_with(partial(read_config, model), now=name in ("handle", "simulate"))
            return hook(ctx, *more)

        return with_model

    def result(self, returned: Any, ctx: StepContext) -> Result:
        """What a hook's return value means. Raises `invalid_output`."""
        if ctx.built and not isinstance(returned, Result):
            message = f"{self.key} called ctx.{ctx.built}() without returning its result"
            raise StepwellError("invalid_output", message)
        if returned is None:
            return Complete()
        if type(returned) is dict:
            return Complete("next", returned)
        if isinstance(returned, Result):
            return returned
        if isinstance(returned, Mapping):
            return Complete("next", dict(returned))
        advice = "return a dict, None, ctx.complete(), ctx.wait() or ctx.fail()"
        if inspect.iscoroutine(returned):
            returned.close()
            advice = "await it, in an async def"
        raise StepwellError("invalid_output", f"{self.key} returned {shown(returned)}; {advice}")

    def _resumed(self, returned: Any, ctx: StepContext) -> Result:
        result = self.result(returned, ctx)
        # A function that never looks at its signal would ask for the same wait for ever.
        if isinstance(result, Wait) and not self._is_class and not ctx.signal_read:
            return self.default_resume(ctx)
        return result


class AsyncHostStep(HostStep):
    """At least one hook is `async def`. The others run on a thread, to keep the loop free."""

    is_async = True

    async def handle(self, ctx: StepContext) -> Result:
        return self.result(await self._call("handle", ctx), ctx)

    async def resume(self, ctx: StepContext) -> Result:
        if "resume" not in self.hooks:
            return self.default_resume(ctx)
        return self._resumed(await self._call("resume", ctx), ctx)

    async def cancel(self, ctx: StepContext) -> None:
        if self.has_cancel:
            await self._call("cancel", ctx)

    async def _call(self, name: str, ctx: StepContext) -> Any:
        if self.hooks[name]:
            return await self.hook(name)(ctx)
        return await asyncio.to_thread(self.hook(name), ctx)


def _hooks_of(target: Any) -> dict[str, bool]:
    if not isinstance(target, type):
        host_options.check_callable(target, "the handler", "ctx")
        return dict.fromkeys(("handle", "resume"), _is_async(target))
    host_options.check_callable(target, f"class {target.__name__}")
    hooks = {name: hook for name in _CLASS_HOOKS if (hook := getattr(target, name, None))}
    if "handle" not in hooks:
        raise StepwellError(host_options.CODE, f"class {target.__name__} needs handle(self, ctx)")
    for name, hook in hooks.items():
        unbound = inspect.isfunction(inspect.getattr_static(target, name))
        arguments: tuple[str, ...] = ("self", "ctx") if unbound else ("ctx",)
        arguments += ("users",) if name == "reassign" else ()
        host_options.check_callable(hook, f"{target.__name__}.{name}", *arguments)
    return {name: _is_async(hook) for name, hook in hooks.items()}


def _is_async(hook: Any) -> bool:
    return inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(type(hook).__call__)
