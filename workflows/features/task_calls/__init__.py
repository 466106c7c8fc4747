"""`stepwell.task`: calling the application's own Celery tasks."""
