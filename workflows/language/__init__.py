"""The graph format: documents, values, conditions, durations and validation. No I/O."""
