from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.workflows.features.approvals.ballot import Ballot, Seat, Stage
from stepwell.workflows.features.approvals.tally import outcome, tally, threshold

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
numbers = st.none() | st.integers(1, 12)


@st.composite
def stages(draw):
    rule = draw(st.sampled_from(["any", "unanimous", "quorum", "weighted"]))
    weights = st.integers(1, 4 if rule == "weighted" else 1)
    votes = st.sampled_from([None, "approved", "approved", "rejected"])
    stage = Stage(rule=rule, quorum=draw(numbers), required=draw(numbers))
    for user in range(draw(st.integers(1, 6))):
        role = draw(st.sampled_from(["", "legal", "finance"]))
        stage.seats.append(Seat(str(user), draw(weights), role, vote=draw(votes)))
    stage.needed = threshold(stage)
    return stage


def undecided(stage):
    return [seat for seat in stage.seats if not seat.vote]


def weight(stage, *votes):
    return sum(seat.weight for seat in stage.seats if seat.vote in votes)


@quick
@given(stages())
def test_with_a_fixed_staff_the_tally_is_the_table_of_rules(stage):
    yes, no, heads = weight(stage, "approved"), weight(stage, "rejected"), len(stage.seats)
    total = weight(stage, None, "approved", "rejected")
    required = min(stage.required or heads, heads)
    quorum = min(stage.quorum or required, total)
    approved, rejected = {
        "any": (yes >= 1, no == heads),
        "unanimous": (yes >= required, no >= 1),
    }.get(stage.rule, (yes >= quorum, total - no < quorum))
    expected = "rejected" if rejected else "approved" if approved else "open"
    assert tally(stage, undecided(stage)) == expected


@quick
@given(stages(), st.sets(st.integers(0, 5)), st.lists(st.sampled_from(["legal", "finance"])))
def test_comings_and_goings_neither_lower_the_bar_nor_leave_a_stage_open_for_nobody(
    stage, leavers, joiners
):
    able = [seat for seat in undecided(stage) if int(seat.user) not in leavers]
    able += [Seat(f"new{n}", role=role, joined=True) for n, role in enumerate(joiners)]
    found = tally(stage, able)
    if found == "approved":
        assert weight(stage, "approved") >= stage.needed
    elif found == "rejected":
        assert weight(stage, "rejected")
    else:  # what is open can be approved, and what is short cannot
        stage.seats += [seat for seat in able if seat.joined]
        for seat in able:
            seat.vote = "approved"
        assert tally(stage, []) == ("approved" if found == "open" else "short")


def test_a_rejected_stage_ends_the_round_unless_it_is_to_continue():
    def of(*verdicts, **options):
        return outcome(Ballot([Stage(verdict=each) for each in verdicts], **options))

    assert of("approved", None) is None
    assert of("approved", "approved") == "approved"
    assert of("rejected", None) == of("approved", "rejected") == "rejected"
    assert of("rejected", None, continue_on_rejection=True) is None
    assert of("approved", "rejected", continue_on_rejection=True) == "approved"
    assert of("rejected", "rejected", continue_on_rejection=True) == "rejected"
