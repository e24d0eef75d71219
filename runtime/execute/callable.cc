#include "runtime/execute/callable.h"

#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/algebra/size_oracle.h"
#include "passes/program/specializations.h"
#include "runtime/cache/compile_log.h"
#include "runtime/counters.h"

namespace plait::runtime {
namespace {

// Once there are this many families, a call with a new set of donations is run as if it donated nothing.
constexpr int kMaxFamilies = 32;

ir::SourceLine line_of_result(const ir::Program& program) {
  const auto origin = static_cast<size_t>(program.graph[program.graph.outputs.at(0).node].origin.id);
  return origin < program.origins.size() ? program.origins[origin] : ir::SourceLine();
}

std::string cause_of_call(const ir::Program& program, const Donations& donations,
                          std::span<const int64_t> sizes) {
  std::string cause = "a Function is first called";
  for (size_t index = 0; index < sizes.size() && !program.sizes[index].is_measured; ++index)
    absl::StrAppend(&cause, index == 0 ? " with sizes such as " : ", ", program.sizes[index].name, " = ",
                    sizes[index]);
  if (!donations.inputs.empty())
    absl::StrAppend(&cause, ", and may overwrite inputs ", absl::StrJoin(donations.inputs, ", "));
  return cause;
}

}  // namespace

// The specializations for one combination of backend, settings and donations.
class Callable::Family {
 public:
  Family(const ir::Program& program, const Backend& backend, const Settings& settings, Donations donations)
      : backend_(backend),
        options_(settings.plan_options()),
        check_(settings.check),
        donations_(std::move(donations)),
        specializations_(passes::build_specializations(program, backend.target(), options_,
                                                       {donations_.inputs.begin(), donations_.inputs.end()},
                                                       donations_.others_are_misaligned)),
        executables_(specializations_.size()) {
    counters.plans_built.add(std::ssize(specializations_));
  }
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  ~Family() {
    for (const Executable* executable : executables_) delete executable;
  }

  bool is_for(const Backend& backend, const Settings& settings, const Donations& donations) const {
    return &backend == &backend_ && settings.plan_options() == options_ && settings.check == check_ &&
           donations == donations_;
  }

  const Executable& find(const ir::Program& program, const Settings& settings,
                         std::span<const int64_t> sizes) const {
    size_t index = 0;
    while (!ir::hold(specializations_.at(index).plan.guards, sizes)) ++index;
    const Executable* known = executables_[index].load(std::memory_order_acquire);
    if (known != nullptr) return *known;

    const auto began = std::chrono::steady_clock::now();
    passes::Specialization specialization = specializations_[index];
    if (!donations_.are_aligned)
      specialization.plan =
          passes::without_buffer_alignment(std::move(specialization.plan), backend_.target());
    auto made = std::make_unique<Executable>(std::move(specialization), backend_, settings);
    if (settings.cuda_graphs) made->launch_as_sequence();
    if (settings.log_compiles)
      log_compile(line_of_result(program), *made, began, cause_of_call(program, donations_, sizes));
    return executables_[index].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  const Family* next = nullptr;

 private:
  const Backend& backend_;
  passes::Options options_;
  bool check_;
  Donations donations_;
  std::vector<passes::Specialization> specializations_;
  mutable std::vector<std::atomic<const Executable*>> executables_;
};

Callable::Callable(ir::Program program) : program_(std::move(program)) {}

Callable::~Callable() {
  for (const Family* family = families_; family != nullptr;) delete std::exchange(family, family->next);
}

// Threads that race may each add the same family, which costs only memory.
const Callable::Family& Callable::family_for(const Backend& backend, const Settings& settings,
                                             const Donations& donations) const {
  const Family* const first = families_.load(std::memory_order_acquire);
  int count = 0;
  for (const Family* family = first; family != nullptr; family = family->next, ++count) {
    if (family->is_for(backend, settings, donations)) return *family;
  }
  if (count >= kMaxFamilies && !donations.inputs.empty())
    return family_for(backend, settings, {.others_are_misaligned = donations.others_are_misaligned});

  auto* made = new Family(program_, backend, settings, donations);
  made->next = first;
  while (!families_.compare_exchange_weak(made->next, made)) {
  }
  return *made;
}

const Executable& Callable::find(const Backend& backend, const Settings& settings, const Donations& donations,
                                 std::span<const int64_t> sizes) const {
  return family_for(backend, settings, donations).find(program_, settings, sizes);
}

}  // namespace plait::runtime
