"""Running one attempt of a step."""
