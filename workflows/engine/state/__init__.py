"""Commands, the pure transition function, and the one writer of its results."""
