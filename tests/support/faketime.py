"""A wall clock that is wrong by what a file says, for the processes that are given it."""

from pathlib import Path

from .servers import TOOLS, ServerError

HOUR = 3600


def find_library():
    roots = (Path("/usr/lib"), Path("/usr/lib64"), Path("/usr/local/lib"), TOOLS.parent / "lib")
    patterns = ("faketime/libfaketimeMT.so.1", "*/faketime/libfaketimeMT.so.1")
    return next((file for root in roots for each in patterns for file in root.glob(each)), None)


class WrongClock:
    def __init__(self, file):
        if (library := find_library()) is None:
            raise ServerError("libfaketime is not installed; `make servers` installs it")
        self._file, self.error = file, -HOUR
        self.jump()
        self.environment = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }

    def jump(self):
        """From an hour ahead to an hour behind, or back."""
        self.error = -self.error
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self.error:+}\n")
        draft.replace(self._file)
