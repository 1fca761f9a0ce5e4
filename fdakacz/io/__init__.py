"""Curve tables, model files and the bundled data sets."""
