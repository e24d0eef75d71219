"""Times whole programs beside JAX and NumPy. bench/compare-programs runs it."""
