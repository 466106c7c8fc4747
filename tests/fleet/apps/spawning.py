"""Pool processes that begin afresh: by billiard's default, as on macOS, or by Celery's setting."""

import os

import billiard

from .plain import wf

if os.environ["FLEET_SPAWN"] == "default":
    billiard.set_start_method("spawn", force=True)
else:
    wf.celery.conf.worker_pool_start_method = "spawn"
