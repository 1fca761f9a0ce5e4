"""Kernels, the embedding of curves that they define, and slope functions."""
