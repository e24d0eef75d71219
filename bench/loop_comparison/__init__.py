"""Compares plait's loops with plain C++ and JAX."""
