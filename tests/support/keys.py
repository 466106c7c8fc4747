"""The key under which the tests' secrets are encrypted."""

SECRET_KEY = "the key of the tests, and of nothing else"
