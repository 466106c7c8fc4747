from tests import test_docs


def test_the_examples_run_in_order():
    test_docs.test_a_pages_examples_run_in_order("fan-out.md")
