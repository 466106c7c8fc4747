"""Work that the released commit leaves in a database, for today's code to finish."""
