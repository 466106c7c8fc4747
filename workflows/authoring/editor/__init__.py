"""The JSON Schema that gives editors completion and checks."""
