// What a Function holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <plait/function.h>

#include "frontend/errors.h"
#include "frontend/function/precheck.h"
#include "frontend/function/signature.h"
#include "runtime/execute/callable.h"
#include "runtime/inspect/subject.h"

namespace plait::detail {

class FunctionState {
 public:
  // The program is verified. `constants` is empty, or has each input that has data, already on the device.
  FunctionState(ir::Program program, Tensors constants, runtime::Provenance provenance);
  FunctionState(const FunctionState&) = delete;
  FunctionState& operator=(const FunctionState&) = delete;
  ~FunctionState();

  const ir::Program& program() const { return callable_.program(); }
  runtime::Provenance provenance() const { return provenance_; }
  Device device() const { return signature_.device(); }
  // Of its device or, if this machine lacks that GPU, of a usual one.
  ir::Target target() const;

  // The caller's handles end with the call, so an argument that has no other may be overwritten. If it
  // throws for a bad index, none has been.
  Tensors call(const Call& call, std::span<const Tensor> arguments, const Sizes& sizes) const;

 private:
  struct Constants;
  const Constants& constants() const;
  bool may_replace(const Node& argument, const SizeValues& sizes) const;
  std::unique_ptr<Constants> bind(Tensors constants) const;

  runtime::Provenance provenance_;
  runtime::Callable callable_;
  Signature signature_;
  int status_words_;
  std::unique_ptr<const Precheck> precheck_;
  std::vector<uint64_t> scalars_;
  // Data goes to its device at the first call, so that a machine without that device can show and export it.
  mutable std::atomic<const Constants*> constants_ = nullptr;
};

struct FunctionAccess {
  static Function make(ir::Program program, Tensors constants = {},
                       runtime::Provenance provenance = runtime::Provenance::graph_file) {
    return Function(
        std::make_shared<const FunctionState>(std::move(program), std::move(constants), provenance));
  }
  // Throws if the function was moved from.
  static const FunctionState& state(const Function& function, const Call& call) {
    if (function.state_ == nullptr) call.fail<Error>("the function holds nothing: it was moved from");
    return *function.state_;
  }
};

}  // namespace plait::detail
