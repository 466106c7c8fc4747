"""Walking a graph on the engine's own transition function, writing nothing."""
