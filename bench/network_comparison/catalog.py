"""All the workloads."""

from network_comparison import few_rows, gradients, int4, networks, products

GROUPS = [topic.GROUP for topic in (products, few_rows, int4, networks, gradients)]
WORKLOADS = {each.name: each for group in GROUPS for each in group.workloads}
