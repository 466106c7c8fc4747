"""Users, roles and parties, and who may act."""
