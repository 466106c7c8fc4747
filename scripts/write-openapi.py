"""Writes console/openapi.json, from which the console's types are generated."""

import json
from pathlib import Path

from stepwell import Workflows

document = Workflows(database_url="postgresql://localhost/never-opened").asgi().openapi()
file = Path(__file__).parents[1] / "console" / "openapi.json"
file.write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
