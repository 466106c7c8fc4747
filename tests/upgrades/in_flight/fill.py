"""Run on the released commit: fills a database, prints what it holds, and stops as if killed."""

import json
import os
import sys
from datetime import timedelta

import stepwell

from . import engine, outside
from .kind import Kind
from .shop import Shop
from .views import views

KINDS = {
    name: kind
    for module in (engine, outside)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and Kind in kind.__bases__
}


def main():
    shop = Shop(**json.loads(sys.argv[1]), upgraded=False)
    kinds = {name: kind() for name, kind in KINDS.items()}
    with shop.harness as harness:
        for kind in kinds.values():
            kind.fill(shop)
        harness.travel(timedelta(seconds=1))
        for kind in kinds.values():
            kind.at_the_stop(shop)
        kept = {name: vars(kind) for name, kind in kinds.items()}
        left = {"code": stepwell.__file__, "now": harness.now.isoformat(), "kinds": kept}
        print(json.dumps(left | {"views": views(shop.wf)}), flush=True)
        os._exit(0)


if __name__ == "__main__":
    main()
