// Tells Linux's perf the names of generated code.
#pragma once

#include <cstddef>
#include <string>

namespace plait::runtime {

// Appends to /tmp/perf-PID.map, where perf looks. A failure only leaves the code unnamed.
void add_to_perf_map(const void* code, size_t bytes, const std::string& name);

}  // namespace plait::runtime
