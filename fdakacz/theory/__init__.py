"""The convergence theory of the Kaczmarz iteration, made runnable."""
