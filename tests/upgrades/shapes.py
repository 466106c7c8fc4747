"""The JSON that workers read and write back whole. As a script, it prints the release's."""

import json
import sys

import msgspec

import stepwell.api.workflows  # noqa: F401 - with which come all the tables
from stepwell.workflows.store.tables import metadata


def shapes():
    """Each field, as `Type.field`, with its JSON Schema."""
    columns = [column for table in metadata.tables.values() for column in table.c]
    stored = [column.type.shape for column in columns if hasattr(column.type, "shape")]
    (rounds,) = (each for name, each in sys.modules.items() if name.endswith(".approvals.rounds"))
    _, types = msgspec.json.schema_components([rounds.Ballot, *stored])
    return {
        f"{name}.{field}": json.dumps(schema)
        for name, each in types.items()
        for field, schema in each.get("properties", {"": each}).items()  # an enum has none
    }


if __name__ == "__main__":
    print(json.dumps(shapes()))
