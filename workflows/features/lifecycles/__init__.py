"""State machines behind `transition`, and forms."""
