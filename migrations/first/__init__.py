"""The tables of revision 0001, by area. They are frozen: a change is a new revision."""
