"""Compares whole image pipelines with Halide and OpenCV. bench/compare-pipelines runs it."""
