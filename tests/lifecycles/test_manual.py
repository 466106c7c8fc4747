from tests.test_docs import test_a_pages_examples_run_in_order as run_examples


def test_the_manuals_examples_run():
    run_examples("lifecycles.md")
