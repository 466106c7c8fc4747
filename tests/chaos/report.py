"""The tables that a run prints, in Markdown."""

from collections import Counter, defaultdict
from statistics import median


def late(results):
    return [
        f"{result.setup}: {kind} took {hit.seconds:.1f} s to recover from, and may take {hit.bound}"
        for result in results
        for kind, hits in result.hits.items()
        for hit in hits
        if hit.seconds > hit.bound
    ]


def tables(results):
    setups = [result.setup for result in results]
    return "\n\n".join([_table(_faults(results, setups)), _table(_counts(results, setups))])


def _faults(results, setups):
    yield ["Fault", *setups, "All", "In flight (median)", "Median s", "Longest s", "Bound s"]
    kinds = defaultdict(list)
    for result in results:
        for kind, hits in result.hits.items():
            kinds[kind] += hits
    for kind, hits in sorted(kinds.items()):
        each = [len(result.hits.get(kind, ())) for result in results]
        in_flight, seconds, bounds = zip(*hits, strict=True)
        times = [f"{figure:.1f}" for figure in (median(seconds), max(seconds), bounds[0])]
        yield [kind, *each, len(hits), round(median(in_flight)), *times]


def _counts(results, setups):
    yield ["Count", *setups, "All"]
    columns = [Counter(faults=result.faults, **result.counts) for result in results]
    for result, column in zip(results, columns, strict=True):
        column.update(seconds=round(result.seconds), violations=len(result.violations))
    for name in columns[0]:
        each = [column[name] for column in columns]
        yield [name, *each, sum(each)]


def _table(rows):
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
