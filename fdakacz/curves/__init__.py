"""Grids, quadrature, and curves from whatever container holds them."""
