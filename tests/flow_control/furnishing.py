"""Fills this feature's tables, for the tests of pruning and erasure."""


def register(wf):
    pass


def furnish(own, harness, subject, text):
    pass
