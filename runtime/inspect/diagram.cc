#include "runtime/inspect/diagram.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/graph/fourier.h"
#include "runtime/inspect/printable.h"

namespace plait::runtime {
namespace {

constexpr int kNoBox = -1;

class Drawer {
 public:
  Drawer(const Subject& subject, const Account& account)
      : subject_(subject),
        graph_(subject.graph),
        account_(account),
        latest_(graph_.nodes.size(), kNoBox),
        stored_(graph_.nodes.size(), kNoBox) {}

  std::vector<Box> run() && {
    for (int index = 0; index < std::ssize(subject_.plan.launches); ++index) {
      const ir::Launch& launch = subject_.plan.launches[index];
      for (const ir::NodeId id : launch.nodes) add_box(index, launch, id);
      for (const ir::StoredValue& value : launch.stored) stored_[value.node] = latest_[value.node];
    }
    return std::move(boxes_);
  }

 private:
  std::optional<std::string> number_in(const ir::Node& node) const {
    if (node.op == ir::Op::constant) return to_string(node.as<ir::Literal>());
    if (node.op != ir::Op::scalar) return std::nullopt;
    const int index = node.as<ir::Scalar>().index;
    const std::vector<ir::Literal>& values = subject_.program.scalars;
    return index < std::ssize(values) ? to_string(values[index]) : absl::StrCat("s", index);
  }

  std::string label_of(const ir::Node& node) const {
    if (std::optional<std::string> number = number_in(node)) return *std::move(number);
    if (node.op == ir::Op::input && !is_state(node)) {
      const int index = node.as<ir::Input>().index;
      const std::vector<ir::Program::Input>& inputs = subject_.program.inputs;
      const bool has_name = index < std::ssize(inputs) && !inputs[index].name.empty();
      return has_name ? printable(inputs[index].name) : absl::StrCat("input ", index);
    }
    if (is_handed_over(node) ||
        std::ranges::none_of(node.operands, [&](ir::NodeId id) { return number_in(graph_[id]).has_value(); }))
      return Account::op_name(node);
    const auto append = [&](std::string* text, ir::NodeId id) {
      *text += number_in(graph_[id]).value_or("\u00b7");
    };
    return absl::StrCat(Account::op_name(node), "(", absl::StrJoin(node.operands, ", ", append), ")");
  }

  std::string detail_of(const ir::Node& node) const {
    const auto index_text = [&](const ir::Exprs& index) {
      const auto append = [&](std::string* text, const ir::Expr& expr) { *text += account_.text_of(expr); };
      return absl::StrCat("[", absl::StrJoin(index, ", ", append), "]");
    };
    if (node.op == ir::Op::view) return "reads " + index_text(node.as<ir::IndexMap>().source_index);
    if (node.op == ir::Op::update) return "writes " + index_text(node.as<ir::Placement>().base_index);
    if (const auto* lookup = std::get_if<ir::Lookup>(&node.attributes))
      return (is_scatter(node.op) ? "writes " : "reads ") + index_text(lookup->index);
    if (node.op == ir::Op::concat) return absl::StrCat("along axis ", node.as<ir::Concatenation>().axis);
    if (const auto* scan = std::get_if<ir::Scan>(&node.attributes))
      return absl::StrCat(std::string(name(scan->combiner)), " along axis ", scan->axis);
    if (node.op == ir::Op::sort) return node.as<ir::Sorting>().descending ? "descending" : "ascending";
    if (const auto* fourier = std::get_if<ir::Fourier>(&node.attributes))
      return absl::StrCat(std::string(name(fourier->kind)), " along axis ", fourier->axis);
    if (node.op != ir::Op::reduce) return "";
    std::vector<int> axes;
    for (const int axis : node.as<ir::Reduction>().axes) axes.push_back(axis);
    return absl::StrCat("along axes [", absl::StrJoin(axes, ", "), "]");
  }

  bool is_written_by_parts(int launch, ir::NodeId id) const {
    const auto stores_it = [&](const ir::Launch& later) {
      return std::ranges::count(later.stored, id, &ir::StoredValue::node) > 0;
    };
    const auto& launches = subject_.plan.launches;
    return graph_[id].op == ir::Op::concat &&
           std::any_of(launches.begin() + launch + 1, launches.end(), stores_it);
  }

  static void add_once(int box, std::vector<int>& boxes) {
    if (std::ranges::count(boxes, box) == 0) boxes.push_back(box);
  }

  // A result of a branch has one for each arm.
  void add_writers(ir::NodeId value, std::vector<int>& boxes) const {
    absl::flat_hash_set<ir::NodeId> seen;
    for (std::vector<ir::NodeId> left = {value}; !left.empty();) {
      const ir::NodeId id = left.back();
      left.pop_back();
      if (stored_[id] != kNoBox) {
        add_once(stored_[id], boxes);
      } else if (is_handed_over(graph_[id]) && seen.insert(id).second) {
        left.insert(left.end(), graph_[id].operands.rbegin(), graph_[id].operands.rend());
      }
    }
  }

  std::vector<int> sources_of(int launch, ir::NodeId id, bool is_stored) const {
    const ir::Node& node = graph_[id];
    // A launch that takes up a stored value, to merge its chunks or to add a part, loads none of its
    // operands.
    const bool continues = stored_[id] != kNoBox;
    const bool loads_operands = !continues && !(is_stored && is_written_by_parts(launch, id));
    std::vector<int> sources;
    if (continues) sources.push_back(stored_[id]);
    for (size_t position = 0; position < node.operands.size(); ++position) {
      const ir::NodeId operand = node.operands[position];
      const bool is_here = latest_[operand] != kNoBox && boxes_[latest_[operand]].launch == launch;
      // An update's value is always in the launch that writes it.
      const bool is_loaded = loads_operands && !(changes_base(node.op) && position > 0);
      if (is_here) {
        add_once(latest_[operand], sources);
      } else if (is_loaded) {
        add_writers(operand, sources);
      }
    }
    return sources;
  }

  void add_box(int index, const ir::Launch& launch, ir::NodeId id) {
    const ir::Node& node = graph_[id];
    const auto stored = std::ranges::find(launch.stored, id, &ir::StoredValue::node);
    const bool is_stored = stored != launch.stored.end();
    if (!is_stored && number_in(node)) return;
    const bool has_own_line = std::ranges::binary_search(launch.origins, node.origin.id);
    const ir::SourceLine* line = has_own_line ? subject_.line_of(node.origin.id) : nullptr;
    if (line == nullptr && is_stored) line = subject_.line_of(stored->origin);
    boxes_.push_back(
        {index, id, label_of(node), detail_of(node), line, is_stored, sources_of(index, id, is_stored)});
    latest_[id] = static_cast<int>(boxes_.size()) - 1;
  }

  const Subject& subject_;
  const ir::Graph& graph_;
  const Account& account_;
  std::vector<Box> boxes_;
  std::vector<int> latest_;  // for each node, its last box
  std::vector<int> stored_;  // for each node, its box in the last launch that wrote it
};

}  // namespace

std::vector<Box> draw(const Subject& subject, const Account& account) {
  return Drawer(subject, account).run();
}

}  // namespace plait::runtime
