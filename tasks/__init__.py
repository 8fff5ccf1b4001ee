"""Event handlers, jobs, model providers and the Celery app. Not public API."""
