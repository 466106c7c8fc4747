"""The queries that deliveries of any kind share."""
