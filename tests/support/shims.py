"""Builds a C file into a library for `LD_PRELOAD`."""

import subprocess
from pathlib import Path

from .servers import ServerError, find_program


def build_shim(source: Path, folder: Path) -> Path:
    """Gives the library, which anyone may load: under root, PostgreSQL runs as nobody."""
    if (compiler := find_program("cc") or find_program("gcc")) is None:
        raise ServerError("no C compiler is installed; `make servers` installs one")
    library = folder / f"{source.stem}.so"
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    for path in (folder, library):
        path.chmod(0o755)
    return library
