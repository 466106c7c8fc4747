"""However much an exception says, a log record has a bounded size."""

import logging

import pytest

from tests.support.graphs import chain, node, publish

HUGE = "the reply was password=hunter2-hunter2 and " + "lorem ipsum " * 200_000


def logged(caplog):
    """As a formatter that prints the extra fields too would."""
    return caplog.text + "".join(str(vars(each).get("data", "")) for each in caplog.records)


def chained():
    raise KeyError("outer") from ValueError(HUGE)


def with_notes():
    error = ValueError("the reply was")
    error.add_note("line\n" * 200_000)
    raise error


def plain():
    raise ValueError(HUGE)


@pytest.mark.parametrize("fail", [plain, chained, with_notes])
@pytest.mark.parametrize("where", ["step", "listener"])
def test_a_huge_exception_is_logged_cut_short(wf, harness, caplog, fail, where):
    caplog.set_level(logging.WARNING)
    if where == "step":
        wf.step("t.fails", retry={"max_attempts": 1})(lambda ctx: fail())
        wf.start(publish(wf, "flow", chain(node("fails", "t.fails"))))
    else:
        wf.on("instance.completed")(lambda event: fail())
        wf.start(publish(wf, "flow", chain()))
    harness.drain()
    text = logged(caplog)
    assert len(text) < 40_000
    assert all(each in text for each in ("ValueError: the reply was", f"in {fail.__name__}"))
    assert "hunter2" not in text
    assert "left out" in text or f"[cut from {len('ValueError: ' + HUGE):,} characters]" in text
