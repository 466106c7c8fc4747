"""stepwell beside DBOS on one workload. Run it with `make bench`."""
