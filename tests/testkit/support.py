from datetime import UTC, datetime

from tests.support.graphs import graph, node, template

MONDAY = datetime(2027, 1, 4, 9, tzinfo=UTC)

ADA = [{"kind": "user", "id": "ada"}]
REMIND = {"type": "notify", "notification": "late", "recipients": [{"kind": "user", "id": "eve"}]}

ORDER = template(
    "order",
    graph(
        [
            node(
                "ask",
                "approval",
                {"approvers": ADA},
                escalations=[{"after": "P3D", "actions": [REMIND]}],
            ),
            node("charge", "shop.charge", {"amount": 5}),
            node("pack", "shop.pack"),
        ],
        [
            "start ask",
            "ask approved charge",
            "ask rejected done",
            "ask expired done",
            "charge paid pack",
            "charge declined done",
            "pack done",
        ],
    ),
)
