#include "passes/memory/order_launches.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <absl/container/inlined_vector.h>

#include "ir/plan/steps.h"

namespace plait::passes {
namespace {

using Numbers = absl::InlinedVector<int, 4>;

// A launch, among those that it must follow and precede.
struct Dependencies {
  Numbers before;
  Numbers after;
  Numbers temporaries;
  int depth = 0;  // of the longest chain that leads to it
};

struct Temporary {
  double bytes = 0;
  int launches = 0;  // that use it
};

void keep_distinct(Numbers& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

std::vector<Dependencies> find_dependencies(const ir::Plan& plan, std::span<const Overwrite> overwrites,
                                            const ir::Graph& graph) {
  const std::vector<int> memory_of = memories_of_buffers(plan, graph);
  std::vector<Dependencies> steps(plan.launches.size());
  // For each memory, the launch that last wrote it, and those that have read it since.
  std::vector<int> writers(plan.buffers.size(), -1);
  std::vector<Numbers> readers(plan.buffers.size());
  std::vector<int> last_users(plan.buffers.size(), -1);
  for (int index = 0; index < std::ssize(steps); ++index) {
    for (const ir::BufferArgument& argument : plan.launches[index].buffers)
      last_users[memory_of[argument.buffer]] = index;
  }

  int last_effect = -1;
  for (int index = 0; index < std::ssize(steps); ++index) {
    Dependencies& step = steps[index];
    const auto follow_readers = [&](int memory) {
      for (const int reader : std::exchange(readers[memory], {})) step.before.push_back(reader);
    };
    const ir::Launch& launch = plan.launches[index];
    for (size_t k = 0; k < launch.buffers.size(); ++k) {
      const int memory = memory_of[launch.buffers[k].buffer];
      if (plan.buffers[memory].role == ir::PlanBuffer::Role::temporary) step.temporaries.push_back(memory);
      if (writers[memory] >= 0) step.before.push_back(writers[memory]);
      if (writes(plan, launch, k)) {
        follow_readers(memory);
        writers[memory] = index;
      } else {
        readers[memory].push_back(index);
      }
    }
    if (launch.call && launch.call->has_effects) {
      if (last_effect >= 0) step.before.push_back(last_effect);
      last_effect = index;
    }
    for (; !overwrites.empty() && overwrites.front().launch == index; overwrites = overwrites.subspan(1)) {
      const int read = overwrites.front().read;
      const bool may_die =
          plan.buffers[read].role == ir::PlanBuffer::Role::temporary || plan.buffers[read].donated;
      if (may_die && last_users[read] == index) follow_readers(read);
    }

    keep_distinct(step.temporaries);
    keep_distinct(step.before);
    if (!step.before.empty() && step.before.back() == index) step.before.pop_back();
    std::ranges::stable_sort(step.before, std::greater(), [&](int earlier) { return steps[earlier].depth; });
    if (!step.before.empty()) step.depth = steps[step.before.front()].depth + 1;
    for (const int earlier : step.before) steps[earlier].after.push_back(index);
  }
  return steps;
}

// Runs a launch when another needs it, and the deepest of a launch's needs first, so that the shallow ones do
// not wait in memory meanwhile. But a launch that shrinks what is live runs as soon as it can.
class Sequence {
 public:
  Sequence(const std::vector<Dependencies>& steps, const std::vector<Temporary>& temporaries)
      : steps_(steps), temporaries_(temporaries), left_(temporaries), has_run_(steps.size()) {
    for (const Dependencies& step : steps) waiting_for_.push_back(step.before.size());
  }

  std::vector<int> build() && {
    for (int last = 0; last < std::ssize(steps_); ++last) {
      if (steps_[last].after.empty()) demand(last);
    }
    return std::move(order_);
  }

 private:
  void demand(int last) {
    for (std::vector<std::pair<int, size_t>> path = {{last, 0}}; !path.empty();) {
      auto& [step, visited] = path.back();
      if (has_run_[step]) {
        path.pop_back();
      } else if (visited < steps_[step].before.size()) {
        const int needed = steps_[step].before[visited++];
        path.emplace_back(needed, 0);
      } else {
        run(step);
      }
    }
  }

  void run(int first) {
    for (std::vector<int> due = {first}; !due.empty();) {
      const int step = due.back();
      due.pop_back();
      has_run_[step] = true;
      order_.push_back(step);
      for (const int temporary : steps_[step].temporaries) --left_[temporary].launches;
      for (const int next : steps_[step].after) {
        if (--waiting_for_[next] == 0 && shrinks(next)) due.push_back(next);
      }
    }
  }

  // Each launch that a live value waits for is credited with an equal share of it.
  bool shrinks(int step) const {
    double growth = 0;
    for (const int temporary : steps_[step].temporaries) {
      const auto [bytes, launches] = left_[temporary];
      growth += launches == temporaries_[temporary].launches ? bytes : -bytes / launches;
    }
    return growth < 0;
  }

  const std::vector<Dependencies>& steps_;
  const std::vector<Temporary>& temporaries_;
  std::vector<Temporary> left_;  // with the launches that have not run
  std::vector<bool> has_run_;
  std::vector<size_t> waiting_for_;
  std::vector<int> order_;
};

double peak_bytes(const std::vector<int>& order, const std::vector<Dependencies>& steps,
                  const std::vector<Temporary>& temporaries) {
  std::vector<int> uses(temporaries.size());
  double live = 0, peak = 0;
  for (const int step : order) {
    for (const int each : steps[step].temporaries) {
      if (uses[each]++ == 0) live += temporaries[each].bytes;
    }
    peak = std::max(peak, live);
    for (const int each : steps[step].temporaries) {
      if (uses[each] == temporaries[each].launches) live -= temporaries[each].bytes;
    }
  }
  return peak;
}

}  // namespace

void order_launches(ir::Plan& plan, std::vector<Overwrite>& overwrites, const ir::Graph& graph,
                    const ir::SizeOracle& sizes) {
  if (plan.launches.size() <= 2) return;
  const std::vector<Dependencies> steps = find_dependencies(plan, overwrites, graph);
  std::vector<Temporary> temporaries(plan.buffers.size());
  ir::SizeOracle unguarded = sizes;
  for (const Dependencies& step : steps) {
    for (const int each : step.temporaries) {
      if (temporaries[each].launches++ == 0)
        temporaries[each].bytes = unguarded.approximate(plan.buffers[each].bytes);
    }
  }

  const std::vector<int> order = Sequence(steps, temporaries).build();
  std::vector<int> places(steps.size());
  std::iota(places.begin(), places.end(), 0);
  if (peak_bytes(order, steps, temporaries) >= peak_bytes(places, steps, temporaries)) return;

  std::vector<ir::Launch> launches = std::exchange(plan.launches, {});
  for (const int step : order) {
    places[step] = static_cast<int>(plan.launches.size());
    plan.launches.push_back(std::move(launches[step]));
  }
  for (Overwrite& overwrite : overwrites) overwrite.launch = places[overwrite.launch];
  std::ranges::stable_sort(overwrites, {}, &Overwrite::launch);
}

}  // namespace plait::passes
