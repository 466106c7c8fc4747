"""stepwell beside its peers, and at scale. Run it with `make bench`."""
