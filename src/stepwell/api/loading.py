"""Finding the application's `Workflows`."""

import os
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from stepwell.workflows.language.errors import StepwellError, did_you_mean

from .workflows import Workflows

_DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"


def load_app(name: str | None = None) -> Workflows:
    """The object at `module:attribute`, or at STEPWELL_APP; with neither, the built-in steps."""
    name = name or os.environ.get("STEPWELL_APP")
    if not name:
        return Workflows()
    module_name, _, attribute = name.partition(":")
    if module_name.endswith(".py") or not all(map(str.isidentifier, module_name.split("."))):
        raise _refusal(name, "write it as module:attribute, such as shop.flows:wf")
    import_from(Path.cwd())
    try:
        _set_up_django(module_name)
        module = import_module(module_name)
    except StepwellError:
        raise
    except Exception as error:
        raise _refusal(name, _import_fault(module_name, error)) from error
    found = {key: value for key, value in vars(module).items() if isinstance(value, Workflows)}
    if attribute in found:
        return found[attribute]
    if not attribute and len(set(found.values())) == 1:
        return found.popitem()[1]
    if not found:
        raise _refusal(name, f"{module_name} has no Workflows object")
    hint = did_you_mean(attribute, found) or f"; it has {', '.join(found)}"
    raise _refusal(name, f'{module_name} has no Workflows object called "{attribute}"{hint}')


def import_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _set_up_django(module_name: str) -> None:
    """A project's own package commonly names its settings, as it imports its Celery app."""
    if "." in module_name and _DJANGO_SETTINGS not in os.environ:
        import_module(module_name.partition(".")[0])
    if os.environ.get(_DJANGO_SETTINGS) and find_spec("django"):
        import django
        from django.apps import apps

        if not (apps.ready or apps.loading):
            django.setup()


def _import_fault(module_name: str, error: Exception) -> str:
    if type(error).__module__ == "django.core.exceptions" and (
        type(error).__name__ == "AppRegistryNotReady"
        or not sys.modules["django.conf"].settings.configured
    ):
        return f"it needs Django; set {_DJANGO_SETTINGS}, such as to shop.settings"
    if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
        return f"there is no module {error.name} in this folder or on the Python path"
    place = ""
    if not isinstance(error, SyntaxError):  # which names its own
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f" ({frame.filename}, line {frame.lineno})"
    return f"importing it raised {type(error).__name__}: {error}{place}"


def _refusal(name: str, reason: str) -> StepwellError:
    return StepwellError("invalid_app", f'the app "{name}" cannot be loaded: {reason}')
