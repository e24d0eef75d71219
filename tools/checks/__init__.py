"""The checks that tools/lint runs. Paths are relative to the root of the repository."""
