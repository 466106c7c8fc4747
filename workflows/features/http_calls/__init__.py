"""`stepwell.http`, and the secrets that it may send."""
