"""Times plait beside its peers. bench/compare runs this package."""
