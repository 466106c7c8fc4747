"""For `celery -A stepwell`: the Celery app of the `Workflows` that STEPWELL_APP names."""

from stepwell.api.startup import first_import

with first_import("stepwell.api.workflows"):
    from stepwell.api.loading import load_app

    app = load_app().celery
