"""PyTorch's graphs as plait Functions: the back end of torch.compile, and from_torch.

Only `report` can be imported without PyTorch.

backend         the entry point of torch.compile
partition       splits a graph into the regions that plait computes and the ops that PyTorch does
region          one region as a callable from PyTorch's tensors to PyTorch's tensors
exported        from_torch
recorder        walks a graph inside plait.trace, and records each node by its entry in the table
table, ops/     the table from ATen's ops to plait's
decompositions  the ops that PyTorch first rewrites into those of the table
whole_ops       ops that stand for those which PyTorch would take apart all the same
nodes           questions about the nodes of a graph
sizes           PyTorch's symbolic numbers as named extents or tensors
tensors         dtypes, layouts and the sharing of memory
report          what was compiled, and what was left to PyTorch
"""
