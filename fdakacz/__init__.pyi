from . import solvers as solvers
