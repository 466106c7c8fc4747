"""Seeded fuzzing of the readers, on the level of bytes."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stepwell import StepwellError
from stepwell.workflows.language import jsontext, yamltext
from tests.language.support import quick

from .readers import READERS

PIECES = [bytes([each]) for each in b'0123456789-+.,:*/ \n\r\t"\\[]{}&!#=\x00\xff']
PIECES += [each.encode() for each in ("\ufeff", "\u2028", "\x85", "²", "٣", "\\ud800", "1e999")]
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1), st.integers(0, 3), st.sampled_from([b"", *PIECES]) | st.binary(max_size=3)
    ),
    max_size=3,
)


@pytest.mark.parametrize("name", READERS)
def test_a_mutated_sample_is_refused_or_read(name):
    read, samples = READERS[name]

    @quick(150)
    @given(st.sampled_from(samples), EDITS)
    @example(samples[0], [])
    def mutate(sample, edits):
        data = sample.encode()
        for share, length, piece in edits:
            at = int(share * len(data))
            data = data[:at] + piece + data[at + length :]
        read(data)

    mutate()


def test_a_code_fence_is_named():
    fenced = b"```\n{}\n```\n"
    for read in (lambda: jsontext.parse(fenced, "a"), lambda: yamltext.parse(fenced, "a", 99)):
        with pytest.raises(StepwellError, match="a Markdown code fence at line 1, column 1"):
            read()
