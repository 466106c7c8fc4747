"""What operators do to live and failed instances."""
