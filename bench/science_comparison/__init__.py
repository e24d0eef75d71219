"""Times FFTs, factorizations and statistics beside their fastest peers."""
