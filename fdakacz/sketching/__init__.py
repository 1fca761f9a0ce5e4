"""Randomized linear algebra on plain matrices."""
