"""All the workloads."""

from science_comparison import fft, linalg, small_matrices, statistics

WORKLOADS = {
    each.name: each for topic in (fft, small_matrices, linalg, statistics) for each in topic.WORKLOADS
}
