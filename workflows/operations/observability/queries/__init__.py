"""The queries of metrics, traces and the overview."""
