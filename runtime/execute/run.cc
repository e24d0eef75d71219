#include "runtime/execute/run.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>
#include <utility>

#include <absl/strings/str_cat.h>

#include "codegen/tables/step_table.h"
#include "ir/check.h"
#include "ir/plan/steps.h"
#include "runtime/counters.h"
#include "runtime/errors.h"
#include "runtime/execute/deferred_kernel.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

using Role = ir::PlanBuffer::Role;

std::byte* as_pointer(uint64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Returns the space that a temporary takes in a sequence's workspace. It is a power of two, so that a
// temporary which grows from call to call seldom moves those after it. The upper bound only keeps sums from
// overflowing: no real workspace comes near it.
size_t room_for(size_t bytes) {
  constexpr size_t kLeast = 256, kMost = size_t{1} << 40;
  static_assert(kLeast % ir::kBufferAlignment == 0);
  return std::bit_ceil(std::clamp(bytes, kLeast, kMost));
}

bool mentions_size(const ir::Expr& expr, absl::FunctionRef<bool(int size)> is_sought) {
  return std::ranges::any_of(expr.terms(), [&](const ir::Term& term) {
    return std::ranges::any_of(term.factors, [&](const ir::Atom& atom) {
      if (atom.is_leaf()) return is_sought(atom.id);
      return mentions_size(atom.left(), is_sought) || mentions_size(atom.right(), is_sought);
    });
  });
}

bool has_varying_arguments(const ir::Plan& plan, const ir::Launch& launch) {
  const auto varies = [&](const ir::Expr& expr) { return mentions_local_size(plan, expr); };
  return std::ranges::any_of(launch.sizes, varies) ||
         std::ranges::any_of(launch.buffers, varies, &ir::BufferArgument::byte_offset);
}

}  // namespace

LoadedPlan::LoadedPlan(ir::Plan given, const Backend& backend)
    : backend(&backend),
      plan(std::move(given)),
      overwritten(plan),
      is_straight(ir::is_straight(plan)),
      launches(plan.launches.size()) {
  PlaitPlan& written = arena.add<PlaitPlan>(1).front();
  codegen::write_step_table(plan, written, arena);
  table = &written;
  for (const PlaitStep& step : std::span(table->steps, table->step_count)) {
    if (step.kind != kPlaitLaunch && step.kind != kPlaitCall) continue;
    const ir::Launch& launch = plan.launches[step.launch.number];
    launches[step.launch.number] = {
        &step.launch, mentions_local_size(plan, launch.tasks) || mentions_local_size(plan, launch.work)};
  }
}

void LoadedPlan::load_code() {
  for (const ir::Routine& routine : routines_of(plan)) routines.push_back(backend->load_routine(routine));
  for (const auto& [entry, varies] : launches) {
    if (entry->kernel != kPlaitNone || routine_of(*entry) != nullptr) continue;
    const ir::Routine& routine = plan.launches[entry->number].call->routine;
    throw DeviceFailure(
        absl::StrCat(library_of(routine), " is missing, and only it computes ", name(routine)));
  }

  std::vector<int> deferred;
  for (const auto& [entry, varies] : launches) {
    if (entry->kernel != kPlaitNone && routine_of(*entry) != nullptr) deferred.push_back(entry->kernel);
  }
  for (const auto& [entry, varies] : launches) {
    if (routine_of(*entry) == nullptr) std::erase(deferred, entry->kernel);
  }
  kernels = compile_kernels(plan.kernels, *backend, deferred);
  for (const auto& [entry, varies] : launches) {
    if (std::ranges::count(deferred, entry->kernel) == 0) continue;
    std::shared_ptr<const CompiledKernel>& code = kernels.code[entry->kernel];
    if (code == nullptr) code = std::make_shared<DeferredKernel>(plan.kernels[entry->kernel], *backend);
    deferred_fallbacks.push_back({entry, static_cast<const DeferredKernel*>(code.get()),
                                  has_varying_arguments(plan, plan.launches[entry->number])});
  }
}

std::string LoadedPlan::name_of(const ir::Launch& launch) const {
  return launch.call ? "plait_" + name(launch.call->routine) : kernel_names[launch.kernel];
}

template <class Action>
int Run::for_runner(const PlaitRun* run, Action action) noexcept {
  Run& self = *static_cast<Run*>(run->context);
  try {
    if constexpr (std::is_void_v<decltype(action(self))>) {
      action(self);
      return 0;
    } else {
      return action(self);
    }
  } catch (...) {
    self.failure_ = std::current_exception();
    return 1;
  }
}

constinit const PlaitDevice Run::kDevice = {
    .launch =
        [](const PlaitRun* run, const PlaitLaunch* launch) {
          return for_runner(run, [&](Run& self) { self.launch(*launch); });
        },
    .call =
        [](const PlaitRun* run, const PlaitLaunch* call) {
          return for_runner(run, [&](Run& self) { return self.call(*call); });
        },
    .copy =
        [](const PlaitRun* run, uint64_t to, uint64_t from, size_t bytes) {
          return for_runner(run, [&](Run& self) { self.copy(as_pointer(to), as_pointer(from), bytes); });
        },
    .read =
        [](const PlaitRun* run, void* to, uint64_t from, size_t bytes) {
          return for_runner(run, [&](Run& self) {
            self.loaded_.backend->copy_to_host({static_cast<std::byte*>(to), bytes}, as_pointer(from));
          });
        },
    .allocate_measured =
        [](const PlaitRun* run, int32_t size) {
          return for_runner(run, [&](Run& self) { self.allocate_measured(size); });
        },
    .poll =
        [](const PlaitRun* run) {
          return for_runner(run, [](Run& self) { self.interruptible_->before_iteration(); });
        }};

Run::Run(const LoadedPlan& loaded, const GraphArguments& arguments, std::span<std::byte* const> outputs,
         Measurements* measurements)
    : loaded_(loaded),
      table_(*loaded.table),
      arguments_(arguments),
      measurements_(measurements),
      values_(table_.formulas.value_count),
      words_(table_.max_arguments),
      run_{&table_, &kDevice, this, values_.data(), words_.data()} {
  const ir::Plan& plan = loaded.plan;
  ir::check(
      std::ssize(arguments.sizes) >= plan.size_count && std::ssize(arguments.scalars) >= plan.scalar_count,
      "a run has each of its plan's sizes and scalars");
  std::fill_n(std::copy_n(arguments.sizes.begin(), plan.size_count, values_.begin()), plan.local_size_count,
              0);
  std::copy_n(arguments.scalars.begin(), plan.scalar_count, values_.begin() + table_.first_scalar);
  plait_load_constants(&table_.formulas, values_.data());
  plait_compute(&table_.formulas, table_.operations, values_.data());

  for (int number = 0; number < std::ssize(plan.buffers); ++number) {
    const ir::PlanBuffer& buffer = plan.buffers[number];
    set_address(number, buffer.role == Role::input    ? arguments.inputs[buffer.index]
                        : buffer.role == Role::output ? outputs[buffer.index]
                        : buffer.role == Role::status ? arguments.status
                                                      : nullptr);
  }
  load_needed_fallbacks();
}

// A temporary has no address yet, and null is as aligned as the one that it will get. A call that varies is
// judged by its first iteration, with its measured sizes at 0. If the library refuses a call that it was
// expected to take, the fallback is loaded then.
void Run::load_needed_fallbacks() {
  for (const auto& [call, kernel, varies] : loaded_.deferred_fallbacks) {
    if (kernel->is_loaded()) continue;
    if (varies) {
      pack_first_arguments(loaded_.plan.launches[call->number]);
    } else {
      if (values_[call->tasks] <= 0) continue;
      plait_pack_arguments(&run_, call, words_.data());
    }
    if (!loaded_.routine_of(*call)->accepts(arguments_of(*call))) kernel->load();
  }
}

// The table computes what depends on a local size only once that is set.
void Run::pack_first_arguments(const ir::Launch& launch) {
  uint64_t* word = words_.data();
  for (const auto& [buffer, offset] : launch.buffers)
    *word++ = reinterpret_cast<uintptr_t>(address(buffer)) + offset.evaluate(sizes());
  for (const ir::Expr& size : launch.sizes) *word++ = size.evaluate(sizes());
}

Run::~Run() { counters.kernels_launched.add(launch_count_); }

std::byte* Run::address(int buffer) const { return as_pointer(values_[table_.first_address + buffer]); }

void Run::set_address(int buffer, const std::byte* address) {
  values_[table_.first_address + buffer] = reinterpret_cast<intptr_t>(address);
}

void Run::place_temporaries(absl::FunctionRef<std::byte*(size_t bytes)> allocate) {
  for (int number = 0; number < std::ssize(loaded_.plan.buffers); ++number) {
    const Role role = loaded_.plan.buffers[number].role;
    const bool is_own = role == Role::temporary || (role == Role::status && arguments_.status == nullptr);
    const int32_t bytes = table_.buffer_bytes[number];
    if (is_own && bytes != kPlaitNone) set_address(number, allocate(values_[bytes]));
  }
}

LaunchSize Run::size_of(const PlaitLaunch& launch) const {
  return {values_[launch.tasks], static_cast<double>(values_[launch.work]) * launch.cost, max_threads_};
}

std::pair<size_t, double> Run::survey_launches() const {
  const LaunchSize largest{INT64_MAX, std::numeric_limits<double>::infinity(), max_threads_};
  size_t scratch_bytes = 0;
  double additions = 0;
  for (const auto& [entry, varies] : loaded_.launches) {
    const LaunchSize size = varies ? largest : size_of(*entry);
    if (entry->kernel != kPlaitNone)
      scratch_bytes = std::max(scratch_bytes, loaded_.kernels.code[entry->kernel]->scratch_bytes(size));
    if (const LoadedRoutine* routine = loaded_.routine_of(*entry))
      scratch_bytes = std::max(scratch_bytes, routine->scratch_bytes());
    if (!varies) additions += size.additions;
  }
  return {scratch_bytes, additions};
}

void Run::allocate() {
  const auto add_temporary = [this](size_t bytes) {
    return temporaries_.emplace_back(loaded_.backend->allocate(bytes))->mutable_data();
  };
  place_temporaries(add_temporary);

  max_threads_ = thread_count();
  const auto [scratch_bytes, additions] = survey_launches();
  if (scratch_bytes > 0) scratch_ = add_temporary(scratch_bytes);
  if (!loaded_.is_straight || InterruptibleRun::is_long(additions, *loaded_.backend))
    interruptible_.emplace(loaded_.plan, loaded_.overwritten, *loaded_.backend, arguments_, additions);
}

void Run::run_all(SourceLines lines) {
  is_profiled_ = Profile::is_any_recording();
  if (is_profiled_) [[unlikely]] {
    for (const ir::Launch& launch : loaded_.plan.launches)
      sites_.push_back(
          {loaded_.name_of(launch), loaded_.backend->target().is_gpu(), short_names(lines, launch.origins)});
  }
  if (interruptible_) {
    run_interruptibly();
  } else {
    run_steps({0, table_.step_count});
  }
  if (measurements_ != nullptr) measurements_->sizes.assign(sizes().begin(), sizes().end());
}

void Run::run_launch(size_t launch) {
  const auto step = static_cast<int32_t>(launch);
  run_steps({step, step + 1});
}

void Run::run_steps(PlaitRange steps) {
  if (plait_run_steps(&run_, steps) != 0) std::rethrow_exception(failure_);
}

void Run::run_interruptibly() try {
  size_t number = 0;
  for (int32_t step = 0; step < table_.step_count; step = table_.steps[step].end) {
    interruptible_->before_step(number++, sizes());
    run_steps({step, table_.steps[step].end});
  }
} catch (...) {
  interruptible_->restore_inputs();
  throw;
}

std::span<const uint64_t> Run::arguments_of(const PlaitLaunch& launch) const {
  return {words_.data(), static_cast<size_t>(launch.arguments.end - launch.arguments.first)};
}

template <class Action>
bool Run::account_for(const PlaitLaunch& launch, Action action) {
  const LaunchSize size = size_of(launch);
  if (interruptible_) interruptible_->before_launch(size.additions);
  const ProfileClock::time_point start = is_profiled_ ? time_when_idle() : ProfileClock::time_point();
  if (!action(size)) return false;
  ++launch_count_;
  if (is_profiled_) [[unlikely]] {
    const ProfileClock::time_point end = time_when_idle();
    const ir::Launch& planned = loaded_.plan.launches[launch.number];
    Profile::report(sites_[launch.number], start, end,
                    planned.bytes_read.evaluate(sizes()) + planned.bytes_written.evaluate(sizes()));
  }
  return true;
}

ProfileClock::time_point Run::time_when_idle() const {
  loaded_.backend->synchronize();
  return ProfileClock::now();
}

void Run::copy(std::byte* to, const std::byte* from, size_t bytes) {
  interruptible_->add_copy(bytes);
  const ProfileClock::time_point start = is_profiled_ ? time_when_idle() : ProfileClock::time_point();
  loaded_.backend->copy(to, from, bytes);
  if (is_profiled_) [[unlikely]]
    Profile::report({"copy", loaded_.backend->target().is_gpu()}, start, time_when_idle(),
                    2 * static_cast<int64_t>(bytes));
}

void Run::launch(const PlaitLaunch& launch) {
  account_for(launch, [&](const LaunchSize& size) {
    loaded_.kernels.code[launch.kernel]->launch(arguments_of(launch), size, scratch_);
    return true;
  });
}

int Run::call(const PlaitLaunch& call) {
  const LoadedRoutine* routine = loaded_.routine_of(call);
  if (routine != nullptr &&
      account_for(call, [&](const LaunchSize&) { return routine->try_call(arguments_of(call), scratch_); })) {
    counters.library_calls.add();
    return 0;
  }
  if (call.kernel != kPlaitNone) return kPlaitRefused;
  const ir::Routine& refused = loaded_.plan.launches[call.number].call->routine;
  throw DeviceFailure(absl::StrCat(library_of(refused), " could not compute ", name(refused)));
}

void Run::allocate_measured(int size) {
  const ir::Plan& plan = loaded_.plan;
  if (measurements_ != nullptr && measurements_->on_measured) measurements_->on_measured(size, values_[size]);
  ir::check(values_[size] >= 0, "a measured size is not negative");
  measured_temporaries_.resize(plan.buffers.size());
  is_measured_.resize(sizes().size());
  is_measured_[size] = true;
  const auto is_unknown = [&](int other) { return other >= plan.size_count && !is_measured_[other]; };
  for (int number = 0; number < std::ssize(plan.buffers); ++number) {
    const ir::PlanBuffer& buffer = plan.buffers[number];
    if (!mentions_size(buffer.bytes, [&](int other) { return other == size; }) ||
        mentions_size(buffer.bytes, is_unknown))
      continue;
    const auto bytes =
        static_cast<size_t>(buffer.bytes.evaluate_within(sizes(), INT64_MAX).value_or(INT64_MAX));
    if (buffer.role == Role::temporary) {
      measured_temporaries_[number] = loaded_.backend->allocate(bytes);
      set_address(number, measured_temporaries_[number]->mutable_data());
    } else {
      ir::check(measurements_ != nullptr, "the caller allocates an output whose size is measured");
      set_address(number, measurements_->allocate_output(buffer.index, bytes));
    }
  }
}

bool Run::try_sequence(LaunchSequence& sequence) {
  size_t workspace_bytes = 0;
  place_temporaries([&](size_t bytes) {
    workspace_bytes += room_for(bytes);
    return nullptr;
  });
  int64_t count = 0;
  const auto bind = [&](std::byte* workspace, std::span<uint64_t> words, std::span<int64_t> tasks) {
    place_temporaries([&](size_t bytes) { return std::exchange(workspace, workspace + room_for(bytes)); });
    scratch_ = workspace;
    uint64_t* word = words.data();
    for (size_t index = 0; index < tasks.size(); ++index) {
      const PlaitLaunch* launch = loaded_.launches[index].entry;
      word = plait_pack_arguments(&run_, launch, word);
      tasks[index] = values_[launch->tasks];
      if (tasks[index] > 0) ++count;
    }
  };
  if (!sequence.try_launch(workspace_bytes + survey_launches().first, bind,
                           [&](size_t step) { run_launch(step); }))
    return false;
  launch_count_ = count;
  return true;
}

}  // namespace plait::runtime
