"""For `celery -A stepwell`: the Celery app of the `Workflows` that STEPWELL_APP names."""

from stepwell.api.loading import load_app

app = load_app().celery
