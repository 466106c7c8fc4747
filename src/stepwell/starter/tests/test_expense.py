"""Each test runs the real engine on an empty database, from a Monday at 09:00."""

from datetime import timedelta

from stepwell.testing import Harness


def test_a_claim_escalates_after_three_business_days(stepwell_harness: Harness) -> None:
    harness = stepwell_harness
    run = harness.wf.start("expense", input={"amount": 120}, user="eve")

    harness.travel(timedelta(days=2, hours=23))
    harness.assert_not_escalated(run)
    harness.assert_pending_approval(run, user="ada")

    harness.travel(timedelta(hours=1))
    harness.assert_escalated(run, "review")
    harness.assert_notified(run, "expense.late", user="eve")

    harness.approve(run, user="grace")
    harness.assert_completed(run, ["claim", "review", "pay", "paid"])


def test_a_payment_is_tried_again(stepwell_harness: Harness) -> None:
    harness = stepwell_harness
    harness.fake_step("approval", "approved")
    harness.fake_step("expenses.pay", [ConnectionError("the bank is down"), "next"])
    run = harness.wf.start("expense", input={"amount": 120})

    harness.travel(timedelta(minutes=1))
    harness.assert_step_ran(run, "pay", times=2)
    harness.assert_completed(run)
