"""The engine. It imports neither Celery nor a web framework."""
