"""Pages refresh on a timer, which a test of a stale page must not race."""


def stop_refreshing(page):
    """As in a background tab. Whatever the user does is still sent, and read back."""
    page.evaluate("Object.defineProperty(document, 'visibilityState', {value: 'hidden'})")
