"""The caps bite, and a failure in the child is the test's failure."""

import resource

import pytest

from .caps import MEMORY, SECONDS, run_capped


def test_the_tests_here_are_capped():
    assert resource.getrlimit(resource.RLIMIT_CPU)[0] == SECONDS
    with pytest.raises(MemoryError):
        bytearray(MEMORY + 2**27)


class TestFromOutside:
    uncapped = True

    def test_a_failure_is_passed_on(self):
        with pytest.raises(pytest.fail.Exception, match="ZeroDivisionError"):
            run_capped(lambda: 1 / 0)

    def test_endless_work_is_ended(self):
        with pytest.raises(pytest.fail.Exception, match="SIGXCPU"):
            run_capped(lambda: sum(range(10**12)), seconds=1)
