#include "runtime/execute/program_faults.h"

#include <algorithm>
#include <string>

#include <absl/strings/str_cat.h>

#include "ir/graph/lookup.h"
#include "ir/graph/regions.h"
#include "runtime/execute/source_lines.h"

namespace plait::runtime {
namespace {

std::string place_of(const ir::Program& program, const ir::Node& check) {
  const std::vector<std::string> names = short_names(program.origins, {&check.origin.id, 1});
  const auto* linalg = std::get_if<ir::Linalg>(&check.attributes);
  const std::string op(linalg != nullptr ? public_name(linalg->routine) : "index");
  return absl::StrCat(names.empty() ? "" : names.front() + ": ", op, ": ");
}

}  // namespace

std::vector<FaultsRef> faults_of_outputs(const ir::Program& program, std::span<const int64_t> sizes,
                                         const std::shared_ptr<const Status>& status,
                                         std::span<const Buffer* const> inputs) {
  const auto has_faults = [](const Buffer* input) { return input->faults() != nullptr; };
  if ((status == nullptr || status->is_all_clear()) && std::ranges::none_of(inputs, has_faults)) return {};

  std::vector<FaultsRef> faults;
  faults.reserve(program.graph.nodes.size());
  FaultsRef of_sizes;  // Any output may depend on a measured size.
  for (const ir::Node& node : program.graph.nodes) {
    FaultsRef own;
    if (const auto* input = std::get_if<ir::Input>(&node.attributes))
      own = still_open(inputs[input->index]->faults());
    for_each_nested_node(node, [&](const ir::Node& each, std::span<const ir::Counter> counters) {
      const std::optional<int> word = status_word(each);
      if (!word || status->is_clear(*word)) return;
      const auto failing = [&](auto subject) {
        return faults_of_check(status, *word, place_of(program, each), subject);
      };
      const auto* check = std::get_if<ir::IndexCheck>(&each.attributes);
      own = combine(own, check != nullptr ? failing(highest(check->extent, counters).evaluate(sizes))
                                          : failing(each.as<ir::Linalg>().routine));
    });
    for (const ir::NodeId operand : node.operands) own = combine(own, faults[operand]);
    if (node.op == ir::Op::measure) of_sizes = combine(of_sizes, own);
    faults.push_back(std::move(own));
  }
  std::vector<FaultsRef> of_outputs;
  for (const ir::Output& output : program.graph.outputs)
    of_outputs.push_back(combine(faults[output.node], of_sizes));
  return of_outputs;
}

}  // namespace plait::runtime
