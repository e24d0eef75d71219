#include "bench/programs.h"

#include <optional>

#include "bench/programs/source.h"
#include "bench/workloads/program.h"

namespace plait::bench {
namespace {

using Run = decltype(Workload::run);

Run eager(const Source& source, Loops loops) {
  return [record = source.record, loops](const Tensors& in) { return evaluated(record(in, loops)); };
}

Run traced(const Source& source) {
  std::vector<Spec> specs;
  for (const Input& input : source.inputs) specs.push_back({input.dtype, input.shape});
  const TensorFunction body = [record = source.record](const Tensors& in) {
    return record(in, Loops::in_graph);
  };
  return [body, specs, function = std::optional<Function>()](const Tensors& in) mutable {
    if (!function) function = trace(body, specs);
    return evaluated((*function)(in));
  };
}

std::vector<Workload> in_each_form() {
  std::vector<Workload> all;
  for (const auto& topic :
       {grid_sources(), dynamics_sources(), image_sources(), signal_sources(), statistics_sources()}) {
    for (const Source& source : topic) {
      const auto add = [&](std::string_view suffix, const Run& run) {
        all.push_back(
            {std::string(source.name).append(suffix), Group::programs, run, total_bytes, source.inputs});
      };
      if (source.has_tiny_steps) {
        add("", traced(source));
      } else {
        add("", eager(source, Loops::in_graph));
        add(kPlainSuffix, eager(source, Loops::plain));
      }
    }
  }
  return all;
}

}  // namespace

const std::vector<Workload>& whole_programs() {
  static const std::vector<Workload> kPrograms = in_each_form();
  return kPrograms;
}

}  // namespace plait::bench
