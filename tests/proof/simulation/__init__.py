"""The real engine under seeded faults, in one thread and on a virtual clock.

    python -m tests.proof.simulation                       # what `make simulate` runs
    python -m tests.proof.simulation --replay 1234 --database postgres

`scheduler` takes turns among simulated processes, `drivers` and `faults` break their commits, and
`fleet` is the workers, sweeps and broker. `flows` makes the graphs, `application` their steps, and
`outside` the callers. `oracle` says how each instance should end, and `run` puts it all together.
"""
