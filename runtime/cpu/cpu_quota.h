// The limit that Linux control groups, of either version, put on this process's CPU time.
#pragma once

#include <optional>
#include <string>

namespace plait::runtime {

// In CPUs, rounded up: the least quota of the process's group and those above it. `root` stands before every
// path that is read.
std::optional<int> cpu_quota(const std::string& root = {});

}  // namespace plait::runtime
