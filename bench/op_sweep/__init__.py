"""Times each op, and pairs of ops, beside NumPy. bench/sweep-ops runs it."""
