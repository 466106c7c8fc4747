"""The queries of pruning, erasure, encryption and the doctor."""
