// What a Function holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <plait/function.h>

#include "frontend/errors.h"
#include "frontend/function/graph_rules.h"
#include "frontend/function/precheck.h"
#include "frontend/function/signature.h"
#include "runtime/execute/callable.h"
#include "runtime/inspect/subject.h"

namespace plait::detail {

class FunctionState {
 public:
  // The program is verified. `constants` is empty, or has each input that has data, already on the device.
  FunctionState(ir::Program program, Tensors constants, runtime::Provenance provenance,
                CodedRules coded_rules);
  FunctionState(const FunctionState&) = delete;
  FunctionState& operator=(const FunctionState&) = delete;
  ~FunctionState();

  const ir::Program& program() const { return callable_.program(); }
  const Signature& signature() const { return signature_; }
  const CodedRules& coded_rules() const { return coded_rules_; }
  runtime::Provenance provenance() const { return provenance_; }
  Device device() const { return signature_.device(); }
  // Of its device or, if this machine lacks that GPU, of a usual one.
  ir::Target target() const;

  // The memory of an input that has data, from its element at position (0, ..., 0). It may have another type.
  const Tensor& constant(int input) const;
  // As the constructor takes them: empty if they have not gone to the device yet.
  Tensors loaded_constants() const;

  // The caller's handles end with the call, so an argument that has no other may be overwritten. If it
  // throws for a bad index, none has been.
  Tensors call(const Call& call, std::span<const Tensor> arguments, const Sizes& sizes) const;

 private:
  struct Constants;
  const Constants& constants() const;
  // Runs the plan, and returns its results. `donors` has each input that it may overwrite.
  Tensors run(const Call& call, const runtime::Executable& executable,
              const runtime::GraphArguments& bindings, SizeValues& sizes,
              std::span<const Node* const> donors) const;
  bool may_replace(const Node& argument, const SizeValues& sizes) const;
  std::unique_ptr<Constants> bind(Tensors constants) const;

  runtime::Provenance provenance_;
  runtime::Callable callable_;
  Signature signature_;
  CodedRules coded_rules_;
  int status_words_;
  std::unique_ptr<const Precheck> precheck_;
  std::vector<uint64_t> scalars_;
  // Data goes to its device at the first call, so that a machine without that device can show and export it.
  mutable std::atomic<const Constants*> constants_ = nullptr;
};

struct FunctionAccess {
  static Function make(ir::Program program, Tensors constants = {},
                       runtime::Provenance provenance = runtime::Provenance::graph_file,
                       CodedRules coded_rules = {}) {
    return Function(std::make_shared<const FunctionState>(std::move(program), std::move(constants),
                                                          provenance, std::move(coded_rules)));
  }
  // Throws if the function was moved from.
  static const FunctionState& state(const Function& function, const Call& call) {
    if (function.state_ == nullptr) call.fail<Error>("the function holds nothing: it was moved from");
    return *function.state_;
  }
};

}  // namespace plait::detail
