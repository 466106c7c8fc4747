"""Limits of size and nesting. Each one is also a setting: `max_steps` is STEPWELL_MAX_STEPS."""

from pydantic import BaseModel, Field, PositiveInt


class Limits(BaseModel, frozen=True):
    max_steps: int = Field(default=200, ge=2)
    max_nodes: PositiveInt = 500
    max_edges: PositiveInt = 2000
    max_graph_bytes: PositiveInt = 524_288
    max_loop_iterations: PositiveInt = 1000
    max_escalation_levels: PositiveInt = 5
    max_attempts_cap: PositiveInt = 10
    max_depth: int = Field(default=3, ge=0)
    max_chain_depth: PositiveInt = 25
    max_branching: PositiveInt = 2000
    max_payload_bytes: PositiveInt = 262_144
    max_input_bytes: PositiveInt = 65_536
    max_output_bytes: PositiveInt = 65_536
    max_failure_details_bytes: PositiveInt = 4096
