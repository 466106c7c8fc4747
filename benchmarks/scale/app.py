"""The application that the worker and beat load."""

from stepwell import Workflows

from .flows import register_step

wf = Workflows()
register_step(wf)
