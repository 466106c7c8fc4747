"""`stepwell.form`: asking people for data."""
