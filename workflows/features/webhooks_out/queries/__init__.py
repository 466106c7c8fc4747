"""The queries of outgoing webhooks."""
