"""`stepwell` for a process under libfaketime, whose version 0.9.10 makes `time.sleep` raise."""

import runpy
import select
import time

if __name__ == "__main__":
    time.sleep = lambda seconds: select.select([], [], [], seconds) and None
    runpy.run_module("stepwell", run_name="__main__")
