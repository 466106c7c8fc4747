"""What `Workflows(django=True)` brings in. Nothing else imports Django."""
