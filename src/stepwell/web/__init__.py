"""The web app behind `wf.asgi()` and `stepwell serve`."""
