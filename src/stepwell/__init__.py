"""Durable workflows on Celery and a SQL database."""
