// A program that can be called with any sizes. Each of its specializations is compiled when a call first
// needs it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include <absl/container/inlined_vector.h>

#include "ir/graph/program.h"
#include "runtime/execute/executable.h"

namespace plait::runtime {

// The parameters whose memory a call may overwrite, and what else a plan must know of the arguments' memory.
struct Donations {
  absl::InlinedVector<int, 8> inputs = {};  // in ascending order
  bool are_aligned = true;                  // Whether all of them are aligned to ir::kBufferAlignment.
  // Whether another argument's address is no multiple of its element's size, as in a mapped file.
  bool others_are_misaligned = false;
  bool operator==(const Donations&) const = default;
};

// This class is thread-safe. A warm `find` takes no lock.
class Callable {
 public:
  explicit Callable(ir::Program program);
  Callable(const Callable&) = delete;
  Callable& operator=(const Callable&) = delete;
  ~Callable();

  const ir::Program& program() const { return program_; }

  // The sizes must meet the program's requirements. The result lives as long as this object.
  const Executable& find(const Backend& backend, const Settings& settings, const Donations& donations,
                         std::span<const int64_t> sizes) const;

 private:
  class Family;
  const Family& family_for(const Backend& backend, const Settings& settings,
                           const Donations& donations) const;

  ir::Program program_;
  mutable std::atomic<const Family*> families_ = nullptr;  // A linked list that only grows, at its front.
};

}  // namespace plait::runtime
