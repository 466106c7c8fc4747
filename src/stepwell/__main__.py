"""`python -m stepwell`."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the working folder, where a celery.py would pass for Celery

    from stepwell.cli import main

    sys.exit(main())
