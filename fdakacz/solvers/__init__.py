"""Solvers for plain matrices. Each is a function that returns a :class:`Solution`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
