"""The engine on Celery: its tasks, their messages, and what a worker does beside them."""
