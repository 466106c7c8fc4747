"""The process beside the pool of each worker, which runs none of the host's code."""
