"""The engine on Celery: tasks, dispatch, the worker's keeper and the embedded broker."""
