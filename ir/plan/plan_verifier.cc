#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/plan/plan.h"
#include "ir/plan/steps.h"

namespace plait::ir {
namespace {

using Role = PlanBuffer::Role;

bool holds_only(const Expr& expr, const std::vector<bool>& sizes) {
  return std::ranges::all_of(expr.terms(), [&](const Term& term) {
    return std::ranges::all_of(term.factors, [&](const Atom& atom) {
      if (atom.is_leaf())
        return atom.kind == Atom::Kind::size && static_cast<size_t>(atom.id) < sizes.size() && sizes[atom.id];
      return holds_only(atom.left(), sizes) && holds_only(atom.right(), sizes);
    });
  });
}

class PlanVerifier {
 public:
  explicit PlanVerifier(const Plan& plan)
      : plan_(plan),
        written_(plan.buffers.size()),
        is_made_(plan.launches.size()),
        in_scope_(plan.size_count, true) {
    in_scope_.resize(plan.size_count + plan.local_size_count);
    is_measured_.resize(in_scope_.size());
  }

  void run() {
    for (const Kernel& kernel : plan_.kernels) ir::verify(kernel);
    subject_ = "guard ";
    for (id_ = 0; id_ < plan_.guards.size(); ++id_) verify(plan_.guards[id_]);
    for (const Step& step : plan_.steps) verify(step);

    subject_ = "b";
    for (id_ = 0; id_ < plan_.buffers.size(); ++id_) verify(plan_.buffers[id_]);
    for (id_ = 0; id_ < plan_.buffers.size(); ++id_)
      require(
          plan_.buffers[id_].role != Role::output || written_[id_] != plan_.buffers[id_].left_in.has_value(),
          "every output is written, or else left in an input");
    subject_ = "launch ";
    for (id_ = 0; id_ < plan_.launches.size(); ++id_) require(is_made_[id_], "a step makes each launch");
  }

 private:
  void require(bool holds, const char* rule) const {
    if (!holds)
      fail(absl::StrCat("a plan breaks a rule at ", subject_, id_, ": ", rule, "\n", to_string(plan_)));
  }

  void verify(const Expr& expr) const {
    require(holds_only(expr, in_scope_), "an expression holds only the plan's sizes that are in scope");
  }

  void verify_count(const Expr& count) const {
    verify(count);
    require(count.as_constant().value_or(0) >= 0, "a count is not negative");
  }

  // After the last step, so the sizes in scope are the parameters and those measured outside any body.
  void verify(const PlanBuffer& buffer) {
    require(buffer.bytes.as_constant().value_or(0) >= 0, "a count is not negative");
    if (buffer.role == Role::output) verify(buffer.bytes);
    require(buffer.role == Role::temporary || buffer.role == Role::output ||
                !mentions_local_size(plan_, buffer.bytes),
            "only a temporary or an output has a measured size");
    require(buffer.role == Role::temporary ||
                (buffer.index >= 0 && bindings_.emplace(buffer.role, buffer.index).second),
            "an input or an output has one buffer");
    std::vector<bool> no_counters = is_measured_;
    std::fill_n(no_counters.begin(), plan_.size_count, true);
    require(holds_only(buffer.bytes, no_counters),
            "a buffer's size holds only the plan's sizes, and no counter");
    if (buffer.donated) donated_.insert(buffer.index);
    require(!buffer.left_in || donated_.erase(*buffer.left_in) == 1,
            "an output is left in a donated input that no other is");
  }

  void verify(const Step& step) {
    subject_ = "step ";
    id_ = steps_seen_++;
    std::visit([this](const auto& each) { verify_step(each); }, step.variant());
  }

  void verify_body(const Steps& steps) {
    const std::vector<bool> outside = in_scope_;
    for (const Step& step : steps) verify(step);
    in_scope_ = outside;
  }

  void verify_step(const LaunchStep& step) {
    require(static_cast<size_t>(step.launch) < plan_.launches.size(), "a launch is one of the plan's");
    subject_ = "launch ";
    id_ = step.launch;
    require(!is_made_[id_], "only one step makes a launch");
    is_made_[id_] = true;
    verify(plan_.launches[id_]);
  }

  void verify_step(const CopyStep& copy) {
    verify_count(copy.bytes);
    verify_access(copy.from, false);
    verify_access(copy.to, true);
    written_[copy.to.buffer] = true;
  }

  void verify_step(const LoopStep& loop) {
    require(loop.count || loop.condition, "a loop has a count or a condition");
    if (loop.count) verify_count(*loop.count);
    bring_into_scope(loop.counter);
    if (loop.condition) verify_access(*loop.condition, false);
    std::set<int> swapped;
    for (const auto& [first, second] : loop.swaps) {
      for (const int buffer : {first, second}) {
        verify_access({buffer, 0}, true);
        require(swapped.insert(buffer).second, "a loop swaps a buffer at most once");
      }
      require(plan_.buffers[first].bytes == plan_.buffers[second].bytes, "swapped buffers have one size");
    }
    verify_body(loop.body);
    in_scope_[loop.counter] = false;
    for (const auto& [first, second] : loop.swaps) written_[first] = written_[first] || written_[second];
  }

  void verify_step(const BranchStep& branch) {
    verify_access(branch.predicate, false);
    std::vector<bool> other = written_;
    verify_body(branch.if_true);
    std::swap(other, written_);
    verify_body(branch.if_false);
    for (size_t buffer = 0; buffer < other.size(); ++buffer)
      written_[buffer] = written_[buffer] || other[buffer];
  }

  void verify_step(const MeasureStep& measure) {
    verify_access(measure.source, false);
    bring_into_scope(measure.size);
    is_measured_[measure.size] = true;
  }

  // Loops that are not nested may have the same counter.
  void bring_into_scope(int size) {
    require(static_cast<size_t>(size) < in_scope_.size() && !in_scope_[size] && !is_measured_[size],
            "a step sets a local size of its own");
    in_scope_[size] = true;
  }

  void verify(const Launch& launch) {
    // A stride of LAPACK's operands may be negative.
    const bool has_strides = launch.call && std::holds_alternative<LapackRoutine>(launch.call->routine);
    for (const Expr& size : launch.sizes) has_strides ? verify(size) : verify_count(size);
    for (const int scalar : launch.scalars)
      require(scalar >= 0 && scalar < plan_.scalar_count, "a scalar is one of the plan's");
    verify_count(launch.tasks);
    verify_count(launch.work);
    verify(launch.bytes_read);
    verify(launch.bytes_written);
    if (launch.call) verify_call(launch, *launch.call);
    if (!launch.call || launch.kernel != kNoKernel) verify_kernel(launch);
    for (size_t k = 0; k < launch.buffers.size(); ++k) {
      if (writes(plan_, launch, k)) written_[launch.buffers[k].buffer] = true;
    }
  }

  void verify_unaliased(const Launch& launch, size_t argument) const {
    for (size_t other = 0; other < launch.buffers.size(); ++other) {
      if (other == argument || launch.buffers[other].buffer != launch.buffers[argument].buffer) continue;
      require(!writes(plan_, launch, argument) && !writes(plan_, launch, other),
              "an unaliased memory shares its buffer with another only if both just read it");
    }
  }

  void verify_kernel(const Launch& launch) const {
    require(static_cast<size_t>(launch.kernel) < plan_.kernels.size(), "a kernel is one of the plan's");
    const Kernel& kernel = plan_.kernels[launch.kernel];
    require(std::ssize(launch.buffers) == kernel.global_count() &&
                std::ssize(launch.sizes) == kernel.size_count &&
                launch.scalars.size() == kernel.scalars.size(),
            "a launch has an argument for each parameter of its kernel");
    require(launch.tasks == 1 || launch.tasks == 0 || mentions_local_size(plan_, launch.tasks) ||
                kernel.find_loop(LoopKind::parallel) != nullptr ||
                kernel.find_loop(LoopKind::grid) != nullptr,
            "a kernel with no parallel or grid loop is one task");
    for (size_t k = 0; k < launch.buffers.size(); ++k) {
      verify_access(launch.buffers[k], kernel.memories[k].written);
      require(launch.buffers[k].byte_offset.as_constant().value_or(0) % kernel.memories[k].alignment == 0,
              "an offset keeps the alignment that the kernel counts on");
      require(kernel.memories[k].written == writes(plan_, launch, k), "a fallback writes what its call does");
      if (kernel.memories[k].is_unaliased) verify_unaliased(launch, k);
    }
  }

  void verify_call(const Launch& launch, const LibraryCall& call) const {
    using enum LibraryCall::Use;
    require(call.uses.size() == launch.buffers.size(), "a call says how it uses each of its buffers");
    for (size_t k = 0; k < call.uses.size(); ++k) {
      if (call.uses[k] != write) verify_access(launch.buffers[k], false);
      if (call.uses[k] == read) continue;
      verify_access(launch.buffers[k], true);
      require(std::ranges::count(launch.buffers, launch.buffers[k].buffer, &BufferArgument::buffer) == 1,
              "a library's result is in a buffer of its own");
    }
    std::visit([&](const auto& routine) { verify_arguments(launch, routine); }, call.routine);
  }

  void verify_arguments(const Launch& launch, const MatrixProduct& product) const {
    using enum LibraryCall::Use;
    const DType operand = product.operand_dtype;
    require(is_float(operand) && !is_float8(operand) &&
                (product.result_dtype == operand || (is_half(operand) && product.result_dtype == DType::f32)),
            "a library's product is of floats, and gives their dtype or that of their sum");
    require(!product.has_bias || product.result_dtype == operand, "a product with a bias has one dtype");
    std::vector uses(product.buffer_count(), read);
    uses[product.result_buffer()] = write;
    require(
        launch.call->uses == uses && launch.sizes.size() == MatrixProduct::kSizes && launch.scalars.empty(),
        "a call has the arguments of its routine");
  }

  void verify_arguments(const Launch& launch, const LapackRoutine& call) const {
    using enum LibraryCall::Use;
    require(call.dtype == DType::f32 || call.dtype == DType::f64, "LAPACK takes f32 or f64");
    std::vector uses(info(call.routine).arity, read);
    uses.insert(uses.end(), call.result_count() + int{call.is_checked}, write);
    require(
        launch.call->uses == uses && std::ssize(launch.sizes) == call.size_count() && launch.scalars.empty(),
        "a call has the arguments of its routine");
  }

  void verify_access(const BufferArgument& argument, bool is_written) const {
    require(static_cast<size_t>(argument.buffer) < plan_.buffers.size(), "a buffer is one of the plan's");
    const PlanBuffer& buffer = plan_.buffers[argument.buffer];
    verify(argument.byte_offset);
    verify(buffer.bytes);
    if (buffer.role == Role::input) {
      require(!is_written || buffer.donated, "only a donated input is written");
    } else {
      require(is_written || written_[argument.buffer], "nothing is read before it is written");
    }
  }

  const Plan& plan_;
  std::vector<bool> written_;      // of each buffer: whether any step so far may have written it
  std::vector<bool> is_made_;      // of each launch
  std::vector<bool> in_scope_;     // of each size
  std::vector<bool> is_measured_;  // of each size
  std::set<std::pair<Role, int>> bindings_;
  std::set<int> donated_;  // the inputs that no output has taken yet
  // What is being verified, such as "launch " and 3. Steps are numbered as they are printed.
  const char* subject_ = "";
  size_t id_ = 0;
  size_t steps_seen_ = 0;
};

}  // namespace

void verify(const Plan& plan) { PlanVerifier(plan).run(); }

}  // namespace plait::ir
