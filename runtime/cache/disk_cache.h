// Machine code that outlives the process. Any number of threads and processes may share a folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "codegen/llvm/identity.h"

namespace plait::runtime {

// The cache never fails. If anything is wrong with the folder, `read` misses and `write` does nothing.
struct DiskCache {
  std::string folder;  // empty if there is no cache
  uint64_t max_bytes = uint64_t{256} << 20;

  // Returns exactly what was written under this key, or nullopt.
  std::optional<std::string> read(const codegen::Digest& key) const;
  void write(const codegen::Digest& key, std::string_view code) const;

  struct Contents {
    uint64_t kernels = 0;
    uint64_t bytes = 0;
  };
  // Returns nullopt if the folder is missing or other users can write it.
  std::optional<Contents> contents() const;
  // Removes every entry that it can, and no other file.
  void clear() const;
};

}  // namespace plait::runtime
