from datetime import datetime

OFFICE = {"mon-fri": ["09:00-17:00"]}


def at(text):
    """A time in 2027, in UTC unless it has an offset. 4 January is a Monday."""
    return datetime.fromisoformat(f"2027-{text}" if "+" in text else f"2027-{text}Z")


def business(amount, unit, calendar=None):
    named = {"calendar": calendar} if calendar else {}
    return {"amount": amount, "unit": f"business_{unit}", **named}
