import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/webhooks-out.md").read_text(encoding="utf-8")


def test_the_pages_examples_run_in_order(receiver, monkeypatch):
    monkeypatch.setenv("STEPWELL_ALLOWED_NETWORKS", '["127.0.0.1/32"]')
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    names = {}
    exec(code.replace("https://erp.example.com/hooks", receiver.url), names)
    names["wf"].close()
    request = receiver.requests[0]
    assert names["receive"](request.body, request.headers)["data"] == {"total": "19.90"}


def test_every_code_is_listed():
    files = [
        *ROOT.glob("workflows/features/webhooks_out/*.py"),
        ROOT / "src/stepwell/api/webhooks_out.py",
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    codes = set(re.findall(r'(?:StepwellError|Fail|_Result|error)\(\s*"([a-z_:]+)"', source))
    assert len(codes) > 12
    assert [code for code in codes if f"`{code}`" not in PAGE] == []
