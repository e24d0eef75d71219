#include <algorithm>
#include <set>
#include <string>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/plan/plan.h"

namespace plait::ir {
namespace {

using Role = PlanBuffer::Role;

bool holds_only_sizes_below(const Expr& expr, int count) {
  return std::ranges::all_of(expr.terms(), [count](const Term& term) {
    return std::ranges::all_of(term.factors, [count](const Atom& atom) {
      if (atom.is_leaf()) return atom.kind == Atom::Kind::size && atom.id >= 0 && atom.id < count;
      return holds_only_sizes_below(atom.left(), count) && holds_only_sizes_below(atom.right(), count);
    });
  });
}

class PlanVerifier {
 public:
  explicit PlanVerifier(const Plan& plan) : plan_(plan), written_(plan.buffers.size()) {}

  void run() {
    for (const Kernel& kernel : plan_.kernels) ir::verify(kernel);
    subject_ = "guard ";
    for (id_ = 0; id_ < plan_.guards.size(); ++id_) verify(plan_.guards[id_]);
    subject_ = "b";
    for (id_ = 0; id_ < plan_.buffers.size(); ++id_) verify(plan_.buffers[id_]);
    subject_ = "launch ";
    for (id_ = 0; id_ < plan_.launches.size(); ++id_) verify(plan_.launches[id_]);
    subject_ = "b";
    for (id_ = 0; id_ < plan_.buffers.size(); ++id_)
      require(
          plan_.buffers[id_].role != Role::output || written_[id_] != plan_.buffers[id_].left_in.has_value(),
          "every output is written, or else left in an input");
  }

 private:
  void require(bool holds, const char* rule) const {
    if (!holds)
      fail(absl::StrCat("a plan breaks a rule at ", subject_, id_, ": ", rule, "\n", to_string(plan_)));
  }

  void verify(const Expr& expr) const {
    require(holds_only_sizes_below(expr, plan_.size_count), "an expression holds only the plan's sizes");
  }

  void verify_count(const Expr& count) const {
    verify(count);
    require(count.as_constant().value_or(0) >= 0, "a count is not negative");
  }

  void verify(const PlanBuffer& buffer) {
    verify_count(buffer.bytes);
    require(buffer.role == Role::temporary ||
                (buffer.index >= 0 && bindings_.emplace(buffer.role, buffer.index).second),
            "an input or an output has one buffer");
    if (buffer.donated) donated_.insert(buffer.index);
    require(!buffer.left_in || donated_.erase(*buffer.left_in) == 1,
            "an output is left in a donated input that no other is");
  }

  void verify(const Launch& launch) {
    require(static_cast<size_t>(launch.kernel) < plan_.kernels.size(), "a kernel is one of the plan's");
    const Kernel& kernel = plan_.kernels[launch.kernel];
    require(std::ssize(launch.buffers) == kernel.global_count() &&
                std::ssize(launch.sizes) == kernel.size_count &&
                launch.scalars.size() == kernel.scalars.size(),
            "a launch has an argument for each parameter of its kernel");
    for (const Expr& size : launch.sizes) verify_count(size);
    for (const int scalar : launch.scalars)
      require(scalar >= 0 && scalar < plan_.scalar_count, "a scalar is one of the plan's");
    verify_count(launch.tasks);
    verify_count(launch.work);
    require(launch.tasks == 1 || kernel.find_loop(LoopKind::parallel) != nullptr ||
                kernel.find_loop(LoopKind::grid) != nullptr,
            "a kernel with no parallel or grid loop is one task");

    require(!kernel.library_call || std::ranges::count(launch.buffers, launch.buffers.back().buffer,
                                                       &BufferArgument::buffer) == 1,
            "a library's result is in a buffer of its own");

    for (size_t k = 0; k < launch.buffers.size(); ++k) verify(launch.buffers[k], kernel.memories[k]);
    for (size_t k = 0; k < launch.buffers.size(); ++k) {
      if (kernel.memories[k].written) written_[launch.buffers[k].buffer] = true;
    }
  }

  void verify(const BufferArgument& argument, const Memory& memory) const {
    require(static_cast<size_t>(argument.buffer) < plan_.buffers.size(), "a buffer is one of the plan's");
    verify(argument.byte_offset);
    require(argument.byte_offset.as_constant().value_or(0) % memory.alignment == 0,
            "an offset keeps the alignment that the kernel counts on");
    if (plan_.buffers[argument.buffer].role == Role::input) {
      require(!memory.written || plan_.buffers[argument.buffer].donated, "only a donated input is written");
    } else {
      require(memory.written || written_[argument.buffer], "nothing is read before it is written");
    }
  }

  const Plan& plan_;
  std::vector<bool> written_;  // of each buffer, by the launches so far
  std::set<std::pair<Role, int>> bindings_;
  std::set<int> donated_;  // the inputs that no output has taken yet
  // What is being verified, such as "launch " and 3.
  const char* subject_ = "";
  size_t id_ = 0;
};

}  // namespace

void verify(const Plan& plan) { PlanVerifier(plan).run(); }

}  // namespace plait::ir
