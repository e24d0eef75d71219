// A program made ready for calls of any size. Its specializations are compiled as calls first need them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include <absl/container/inlined_vector.h>

#include "ir/graph/program.h"
#include "runtime/execute/executable.h"

namespace plait::runtime {

// The parameters whose memory a call may overwrite.
struct Donations {
  absl::InlinedVector<int, 8> inputs;  // rising
  bool are_aligned = true;             // to ir::kBufferAlignment
  bool operator==(const Donations&) const = default;
};

// Safe on any number of threads at once. A warm `find` takes no lock.
class Callable {
 public:
  explicit Callable(ir::Program program);
  Callable(const Callable&) = delete;
  Callable& operator=(const Callable&) = delete;
  ~Callable();

  const ir::Program& program() const { return program_; }

  // The sizes meet the program's requirements. The result lives as long as this does.
  const Executable& find(const Backend& backend, const Settings& settings, const Donations& donations,
                         std::span<const int64_t> sizes) const;

 private:
  class Family;
  const Family& family_for(const Backend& backend, const Settings& settings,
                           const Donations& donations) const;

  ir::Program program_;
  mutable std::atomic<const Family*> families_ = nullptr;  // a list that only grows, at its front
};

}  // namespace plait::runtime
