#include "frontend/tracing.h"

#include <atomic>
#include <utility>

namespace plait::detail {
namespace {

constinit thread_local Trace* innermost = nullptr;
constinit std::atomic<uint32_t> trace_count = 0;

}  // namespace

Trace::Trace() : outer_(std::exchange(innermost, this)), number_(++trace_count) {}
Trace::~Trace() { innermost = outer_; }
Trace* Trace::current() { return innermost; }

void Trace::require(const ir::Expr& nonnegative, absl::FunctionRef<std::string()> complaint) {
  if (required_.insert(nonnegative).second) requirements_.push_back({nonnegative, complaint()});
}

}  // namespace plait::detail
