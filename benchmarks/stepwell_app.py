"""The application that stepwell's worker and beat load."""

from stepwell import Workflows

from .stepwell_flows import register_step

wf = Workflows()
register_step(wf)
