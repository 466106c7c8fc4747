"""Drawing a graph, or an instance's path through it, as Mermaid or DOT."""
