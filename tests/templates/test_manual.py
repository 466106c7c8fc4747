import re

from tests import test_docs


def test_the_examples_run_in_order():
    test_docs.test_a_pages_examples_run_in_order("templates.md")


def test_the_yaml_example_publishes(app, tmp_path):
    (text,) = re.findall(r"```yaml\n(.*?)```", test_docs.PAGES["graphs.md"], re.DOTALL)
    (tmp_path / "embargo.yaml").write_text(text)
    assert [each.status for each in app.definitions.sync(tmp_path, publish=True)] == ["published"]
