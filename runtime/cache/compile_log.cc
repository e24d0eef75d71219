#include "runtime/cache/compile_log.h"

#include <cstdio>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "ir/graph/regions.h"
#include "runtime/fork.h"

namespace plait::runtime {
namespace {

using absl::StrCat;
using Change = std::optional<std::string>;

constexpr size_t kMaxRememberedNodes = size_t{1} << 18;

struct History {
  ForkSafeMutex mutex;
  std::map<std::pair<std::string, int>, ir::Graph> last_graphs;
  size_t nodes = 0;
};

size_t node_count(const ir::Graph& graph) {
  size_t count = 0;
  for (const ir::Node& node : graph.nodes) for_each_nested_node(node, [&](auto&&...) { ++count; });
  return count;
}

std::string list_text(const ir::Exprs& exprs) {
  return StrCat(
      "[",
      absl::StrJoin(exprs, ", ", [](std::string* text, const ir::Expr& each) { *text += to_string(each); }),
      "]");
}

std::string op_text(const ir::Node& node) {
  return std::string(node.op == ir::Op::reduce ? name(node.as<ir::Reduction>().combiner) : name(node.op));
}

std::string from_to(const std::string& what, const std::string& before, const std::string& now) {
  return StrCat(what, " changed from ", before, " to ", now);
}

Change change_of_kind(const ir::Node& before, const ir::Node& now) {
  if (op_text(before) != op_text(now)) return from_to("the op", op_text(before), op_text(now));
  if (before.dtype != now.dtype)
    return from_to("the dtype", std::string(name(before.dtype)), std::string(name(now.dtype)));
  if (before.rank() != now.rank()) return from_to("the rank", StrCat(before.rank()), StrCat(now.rank()));
  if (before.operands != now.operands) return "the operands changed";
  return std::nullopt;
}

Change change_of_extent(const ir::Node& before, const ir::Node& now) {
  for (int axis = 0; axis < now.rank(); ++axis) {
    if (before.shape[axis] != now.shape[axis])
      return from_to(StrCat("axis ", axis), to_string(before.shape[axis]), to_string(now.shape[axis]));
  }
  return std::nullopt;
}

Change change_of_input(const ir::Input& before, const ir::Input& now) {
  if (before.strides != now.strides)
    return from_to("the strides", list_text(before.strides), list_text(now.strides));
  if (before.donated != now.donated)
    return now.donated ? "it can now be overwritten" : "it can no longer be overwritten";
  if (before.alignment != now.alignment)
    return from_to("the alignment", StrCat(before.alignment), StrCat(now.alignment));
  return "it shares memory with another input";
}

// What changed inside its body is found later.
Change change_of_loop(const ir::Iteration& before, const ir::Iteration& now) {
  const auto count_text = [](const ir::Iteration& loop) {
    return loop.count ? to_string(*loop.count) : "none";
  };
  if (before.count != now.count) return from_to("the count", count_text(before), count_text(now));
  if (before.carried != now.carried)
    return from_to("the number of states", StrCat(before.carried), StrCat(now.carried));
  return std::nullopt;
}

Change change_of_attributes(const ir::Node& before, const ir::Node& now) {
  if (before.attributes == now.attributes) return std::nullopt;
  switch (now.op) {
    case ir::Op::input:
      return change_of_input(before.as<ir::Input>(), now.as<ir::Input>());
    case ir::Op::constant:
      return from_to("a constant", to_string(before.as<ir::Literal>()), to_string(now.as<ir::Literal>()));
    case ir::Op::view:
      return from_to("the index", list_text(before.as<ir::IndexMap>().source_index),
                     list_text(now.as<ir::IndexMap>().source_index));
    case ir::Op::update:
      return from_to("the index", list_text(before.as<ir::Placement>().base_index),
                     list_text(now.as<ir::Placement>().base_index));
    case ir::Op::check_index:
      return from_to("the indexed extent", to_string(before.as<ir::IndexCheck>().extent),
                     to_string(now.as<ir::IndexCheck>().extent));
    case ir::Op::gather:
    case ir::Op::scatter:
    case ir::Op::scatter_add:
    case ir::Op::scatter_max:
    case ir::Op::scatter_min:
    case ir::Op::search_left:
    case ir::Op::search_right:
      return from_to("the index", list_text(before.as<ir::Lookup>().index),
                     list_text(now.as<ir::Lookup>().index));
    case ir::Op::loop:
      return change_of_loop(before.as<ir::Iteration>(), now.as<ir::Iteration>());
    case ir::Op::cond:
      return std::nullopt;
    case ir::Op::linalg:
      return "its routine changed";
    case ir::Op::result:
      return from_to("the number of a result", StrCat(before.as<ir::Projection>().index),
                     StrCat(now.as<ir::Projection>().index));
    case ir::Op::sort:
      return "its axis, its direction or what it gives changed";
    case ir::Op::fourier:
      return "its kind, its axis or its length changed";
    case ir::Op::scan:
      return "its combiner or its axis changed";
    case ir::Op::reduce:
      if (before.as<ir::Reduction>().axes == now.as<ir::Reduction>().axes)
        return "its order of summation is now fixed, or no longer";
      [[fallthrough]];
    default:
      return "the axes changed";
  }
}

// Names a node for the log. An input is named by its first consumer, which tells the user more than the line
// at which the input was computed.
std::string subject(const ir::Graph& graph, ir::NodeId id, SourceLines lines) {
  const bool is_input = graph[id].op == ir::Op::input;
  ir::NodeId shown = id;
  while (is_input && shown + 1 < graph.size() && std::ranges::count(graph[shown].operands, id) == 0) ++shown;
  const std::vector<std::string> names = short_names(lines, {&graph[shown].origin.id, 1});
  return StrCat(is_input ? "an input of " : "", "the ", op_text(graph[shown]),
                names.empty() ? "" : " at " + names.front());
}

Change difference(const ir::Graph& before, const ir::Graph& now, SourceLines lines) {
  if (before.size() != now.size())
    return from_to("the number of pending ops", StrCat(before.size()), StrCat(now.size()));
  // Look for the most basic difference first: a change of kind also changes extents, and a change of extents
  // also changes attributes.
  for (const auto compare : {change_of_kind, change_of_extent, change_of_attributes}) {
    for (ir::NodeId id = 0; id < now.size(); ++id) {
      if (const Change change = compare(before[id], now[id]))
        return StrCat(*change, ", in ", subject(now, id, lines));
    }
  }
  for (ir::NodeId id = 0; id < now.size(); ++id) {
    const auto regions = regions_of(now[id]);
    for (size_t k = 0; k < regions.size(); ++k) {
      if (const Change change = difference(**regions_of(before[id])[k], **regions[k], lines))
        return StrCat(*change, ", inside ", subject(now, id, lines));
    }
  }
  if (before.outputs != now.outputs)
    return "other values are stored, or the result is read where it was stored";
  return std::nullopt;
}

}  // namespace

std::string cause_of_plan(const ir::SourceLine& line, const ir::Graph& graph, SourceLines lines) {
  auto& history = immortal<History>();
  const std::scoped_lock lock(history.mutex);
  if (history.nodes > kMaxRememberedNodes) {
    history.last_graphs.clear();
    history.nodes = 0;
  }
  const auto [entry, is_first] = history.last_graphs.try_emplace({line.file, line.line});
  const ir::Graph before = std::exchange(entry->second, graph);
  history.nodes += node_count(graph) - node_count(before);
  if (is_first) return "it is the first for this line";
  return difference(before, graph, lines)
      .value_or("the graph is the same, but its plan was evicted, or is for another device");
}

void log_compile(const ir::SourceLine& line, const Executable& executable,
                 std::chrono::steady_clock::time_point began, const std::string& cause) {
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - began;
  const std::string text =
      absl::StrFormat("plait: %s%sa new plan took %.1f ms, with %d of %d kernels compiled: %s\n",
                      short_name(line), line.line == 0 ? "" : ": ", taken.count(),
                      executable.compiled_count(), executable.kernel_count(), cause);
  std::fputs(text.c_str(), stderr);
}

}  // namespace plait::runtime
