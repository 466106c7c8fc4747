"""Tables and queries: the only place with SQL, locks or dialects."""
