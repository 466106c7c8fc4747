"""The application that the worker and beat load."""

from stepwell import Workflows

from .flows import register_steps

wf = Workflows()
register_steps(wf)
