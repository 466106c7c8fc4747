"""What the approval page says once there is nothing more to ask. None gives a detail away."""

from typing import NamedTuple


class Notice(NamedTuple):
    status: int
    heading: str
    text: str
    tone: str = ""


def decided(decision: str, status: str) -> Notice:
    heading = "You approved this" if decision == "approve" else "You rejected this"
    result = "stays open for further decisions" if status == "pending" else f"is {status}"
    return Notice(200, heading, f"Your decision is recorded, and the request {result}.", decision)


# By error code.
REFUSED = {
    "invalid_link": Notice(
        403,
        "This link does not work",
        "It is incomplete or has been withdrawn. Check that you opened the whole link.",
    ),
    "link_expired": Notice(
        410,
        "This link has expired",
        "If the request is still open, you can decide it in the application that sent it.",
    ),
    "unknown_approval": Notice(404, "This request no longer exists", "There is nothing to decide."),
    "not_an_approver": Notice(
        403,
        "This is not yours to decide",
        "The request has passed to someone else, or your access has changed.",
    ),
    "already_decided": Notice(
        409, "This is already decided", "The earlier decision stands, and nothing has changed."
    ),
    "approval_expired": Notice(
        410, "The deadline has passed", "This request has expired and takes no more decisions."
    ),
    "approval_closed": Notice(
        409,
        "This request is closed",
        "It was withdrawn or reassigned, and takes no more decisions.",
    ),
    "payload_too_large": Notice(
        413, "Your comment is too long", "Nothing was decided. Go back and shorten it."
    ),
    "unsupported_media_type": Notice(
        415, "This is not the page's form", "Nothing was decided. Open the link in a browser."
    ),
    "invalid_payload": Notice(
        400, "The form could not be read", "Nothing was decided. Open the link and try again."
    ),
    **dict.fromkeys(
        (
            "database_unavailable",
            "not_migrated",
            "schema_too_new",
            "secret_key_missing",
            "secret_key_needed",
        ),
        Notice(503, "The service is unavailable", "Open the link again in a moment."),
    ),
}

BROKEN = Notice(500, "Something went wrong", "The fault is logged. Open the link again later.")
