from datetime import timedelta
from unittest.mock import patch

from django.test import TestCase

from stepwell.testing import Harness

from .flows import wf

ORDER = {"email": "ada@example.com", "lines": [{"item": "Tea", "cents": 450}]}


class CheckoutTests(TestCase):
    def setUp(self):
        self.harness = self.enterContext(Harness(wf, raise_errors=True))
        self.harness.sync("flows")
        placed = self.client.post("/orders", ORDER, content_type="application/json")
        self.url = f"/orders/{placed.json()['id']}"
        self.harness.drain()

    def test_a_paid_order_is_confirmed(self):
        self.client.post(f"{self.url}/payment")
        with patch("orders.flows.send_receipt") as send_receipt:
            self.harness.drain()
        order = self.client.get(self.url).json()
        assert (order["state"], order["invoices"]) == ("confirmed", [450])
        send_receipt.delay.assert_called_once()

    def test_an_unpaid_order_lapses_after_three_days(self):
        self.harness.travel(timedelta(days=3))
        assert self.client.get(self.url).json()["state"] == "lapsed"
        assert wf.instances.count() == 1
