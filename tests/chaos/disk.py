"""A disk that is full on demand, for the processes that are given it. Nothing is really filled."""

import shutil
import tempfile
from pathlib import Path

from tests.support.shims import build_shim

_SOURCE = Path(__file__).with_name("full_disk.c")


class Disk:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="stepwell-disk-"))
        self._flag = self._folder / "full"
        try:
            self._library = build_shim(_SOURCE, self._folder)
        except BaseException:
            self.close()
            raise

    def close(self):
        shutil.rmtree(self._folder)

    def holding(self, folder):
        """The environment of a process for which this folder is on the disk."""
        return {
            "LD_PRELOAD": str(self._library),
            "FULL_DISK_FOLDER": str(folder.resolve()),
            "FULL_DISK_FLAG": str(self._flag),
        }

    def fill(self, *, copy_on_write):
        """No file can grow. Where a write makes a copy, as on ZFS, none can change either."""
        self._flag.write_text("every write" * copy_on_write)

    def free(self):
        self._flag.unlink(missing_ok=True)
