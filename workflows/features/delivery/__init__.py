"""What webhooks and notifications share: attempts, waiting for a destination, and secrets."""
