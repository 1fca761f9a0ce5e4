"""Figures. Each function takes ax= and returns the axes."""
