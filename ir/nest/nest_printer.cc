// The text of a nest and of its schedule:
//
//   nest(m0: f32[n0*64], m1: f32[n0]) over i0 < n0, i1 < 64 {
//     %0: f32 = load m0[64*i0 + i1]
//     %1: f32 = sum(%0) over i1
//     store 0: m1[i0] = %1 over i0
//   }
//   schedule {
//     tasks i0
//       reduce %1
//         for i1, 16 lanes
//           accumulate
//       store 0
//   }
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "ir/literal.h"
#include "ir/nest/schedule.h"
#include "ir/overloaded.h"

namespace plait::ir {
namespace {

template <class Numbers>
std::string numbered(const char* prefix, const Numbers& numbers, const char* separator = ", ") {
  std::string text;
  for (const int number : numbers) absl::StrAppend(&text, text.empty() ? "" : separator, prefix, number);
  return text;
}

std::string access_text(const char* verb, const Nest::Value& value) {
  return absl::StrCat(verb, " m", value.slot, "[", to_string(value.index), "]",
                      value.operands.empty() ? "" : absl::StrCat(" with ", numbered("%", value.operands)),
                      value.conditions.empty() ? "" : " if ", to_string(value.conditions));
}

std::string reduction_text(const Nest::Value& value) {
  const Nest::Reduction& reduction = value.reduction;
  return absl::StrCat(reduction.merges_states ? "merge " : "", std::string(name(reduction.combiner)), "(",
                      numbered("%", value.operands), ")", value.is_loop() ? " over " : "",
                      numbered("i", reduction.loops), reduction.fixed_order ? ", in order" : "",
                      reduction.component == Nest::Reduction::kFinished
                          ? ""
                          : absl::StrCat(", component ", reduction.component));
}

std::string definition_text(const Nest::Value& value) {
  using enum Nest::Value::Kind;
  switch (value.kind) {
    case constant:
      return to_string(Literal{value.dtype, value.bits});
    case scalar:
      return absl::StrCat("s", value.slot);
    case index:
      return "index " + to_string(value.index);
    case predicate:
      return to_string(value.conditions);
    case load:
      return access_text("load", value);
    case mark:
      return access_text("mark", value);
    case gather:
    case search:
      return access_text(std::string(name(value.op)).c_str(), value);
    case reduce:
      return reduction_text(value);
    case pack:
    case lookup:
      return absl::StrCat(value.kind == pack ? "pack(" : "lookup(", numbered("%", value.operands), ") over i",
                          value.slot, value.conditions.empty() ? "" : " if ", to_string(value.conditions));
    case at:
      return absl::StrCat("%", value.operands[0], " at i", value.slot, " = ", to_string(value.index));
    case compute:
    case scatter:
      break;
  }
  return absl::StrCat(std::string(name(value.op)), "(", numbered("%", value.operands), ")");
}

std::string loop_text(const tree::Loop& loop) {
  constexpr std::array kKinds = {"tasks ", "tiles ", "for "};
  std::string text = kKinds[static_cast<size_t>(loop.kind)] + numbered("i", loop.variables, " ");
  const auto note = [&](bool applies, const auto&... words) {
    if (applies) absl::StrAppend(&text, ", ", words...);
  };
  note(loop.fused && loop.variables.size() > 1, "fused");
  note(loop.pitch > 0, "rows ", loop.pitch, " apart");
  note(loop.tile != 1, to_string(loop.tile), " at a time");
  note(loop.reversed, "reversed");
  note(loop.start.has_value(), "from ", to_string(loop.start.value_or(0)));
  note(loop.limit.has_value(), "below ", to_string(loop.limit.value_or(0)));
  note(loop.buffers > 1, "in ", loop.buffers, " buffers");
  note(loop.warps.count > 1, loop.warps.count, " warps");
  note(loop.threads.count > 1, loop.threads.count, " threads ", loop.threads.stride, " apart");
  note(loop.threads.count > 1 && loop.run > 0, "runs of ", loop.run);
  note(loop.copies > 1, loop.copies, loop.far_apart ? " copies far apart" : " copies");
  note(loop.lanes > 1, loop.lanes, " lanes");
  note(loop.unrolled_steps > 0, "unrolled ", loop.unrolled_steps, " times");
  note(!loop.peels_tail, "no tail");
  note(loop.masks_copies, "masked copies");
  note(!loop.interior.empty(), "interior ", to_string(loop.interior));
  note(!loop.seams.empty(), "seams ", to_string(loop.seams));
  note(loop.shares_borders, "shared borders");
  note(loop.skew.has_value(), "skewed by ", to_string(loop.skew.value_or(0)));
  for (const tree::Lookahead& ahead : loop.lookaheads)
    note(true, "prefetches m", ahead.memory, "[", to_string(ahead.index), "]");
  return text;
}

std::string buffer_text(const tree::Buffer& buffer) {
  std::string text =
      absl::StrCat(buffer.space == Space::shared ? "shared " : "local ", std::string(name(buffer.dtype)));
  for (const tree::Buffer::Dimension& dimension : buffer.dimensions)
    absl::StrAppend(&text, "[", numbered("i", dimension.variables, " "), ": ", dimension.capacity, "]");
  return text;
}

class TreePrinter {
 public:
  explicit TreePrinter(const Schedule& schedule) : schedule_(schedule) {}

  std::string run() && {
    for (size_t id = 0; id < schedule_.buffers.size(); ++id)
      line(absl::StrCat("b", id, ": ", buffer_text(schedule_.buffers[id])));
    for (size_t id = 0; id < schedule_.load_prefetch.size(); ++id) {
      if (const Expr& ahead = schedule_.load_prefetch[id]; ahead != 0)
        line(absl::StrCat("prefetch %", id, " by ", to_string(ahead)));
    }
    print(schedule_.body);
    return std::move(text_);
  }

 private:
  void line(const std::string& text, const tree::Body& body = {}) {
    absl::StrAppend(&text_, std::string(2 * depth_, ' '), text, "\n");
    ++depth_;
    print(body);
    --depth_;
  }

  void print(const tree::Body& body) {
    for (const tree::Node& node : body) std::visit([this](const auto& each) { print(each); }, node.variant());
  }

  void print(const tree::Loop& loop) { line(loop_text(loop), loop.body); }
  void print(const tree::Stage& stage) {
    line(
        absl::StrCat("stage %", stage.value, " in b", stage.buffer, stage.accumulates ? ", accumulating" : "",
                     stage.may_copy_async ? ", asynchronous" : ""),
        stage.body);
  }
  void print(const tree::Compute& compute) { line(absl::StrCat("compute %", compute.value)); }
  void print(const tree::Reduce& reduce) { line("reduce " + numbered("%", reduce.values), reduce.body); }
  void print(const tree::Accumulate& /*accumulate*/) { line("accumulate"); }
  void print(const tree::Mma& mma) {
    std::string text = absl::StrCat("mma %", mma.dot, " += %", mma.left, " * %", mma.right);
    for (const tree::Loop& loop : mma.depth) absl::StrAppend(&text, " ", loop_text(loop));
    if (const auto& cores = mma.tensor_cores) {
      absl::StrAppend(&text, ", on tensor cores as ", cores->splits ? "two parts of " : "",
                      std::string(name(cores->left)), " * ", std::string(name(cores->right)));
    }
    line(mma.total ? absl::StrCat(text, ", into %", *mma.total) : text);
  }
  void print(const tree::Rescale& rescale) {
    line(absl::StrCat("rescale %", rescale.sum, " to the maximum %", rescale.maximum));
  }
  void print(const tree::Store& store) {
    for (const int id : store.stores) {
      const Expr& ahead = schedule_.store_prefetch[id];
      line(absl::StrCat("store ", id, schedule_.is_nontemporal[id] ? ", non-temporal" : "",
                        ahead == 0 ? "" : ", prefetched by " + to_string(ahead)));
    }
  }

  void print(const tree::Produce& produce) {
    std::string text = "produce";
    for (const auto& [variable, begin, end] : produce.ranges)
      absl::StrAppend(&text, " i", variable, " in [", to_string(begin), ", ", to_string(end), ")");
    for (size_t memory = 0; memory < produce.memories.size(); ++memory) {
      absl::StrAppend(&text, memory == 0 ? " on m" : ", m", produce.memories[memory],
                      produce.origins[memory] == 0 ? "" : " from " + to_string(produce.origins[memory]));
    }
    line(text);
    for (const auto inner : absl::StrSplit(to_string(*produce.schedule), '\n', absl::SkipEmpty()))
      line(absl::StrCat("  ", inner));
  }

  const Schedule& schedule_;
  std::string text_;
  size_t depth_ = 1;
};

}  // namespace

std::string to_string(const Nest& nest) {
  std::vector<std::string> memories;
  for (const Nest::Memory& memory : nest.memories) {
    memories.push_back(absl::StrCat("m", memories.size(), memory.is_scratch ? ": scratch " : ": ",
                                    std::string(name(memory.dtype)), "[", to_string(memory.elements), "]"));
  }
  std::string text = absl::StrCat("nest(", absl::StrJoin(memories, ", "), ")");
  for (int variable = 0; variable < nest.variable_count(); ++variable)
    absl::StrAppend(&text, variable == 0 ? " over i" : ", i", variable, " < ",
                    to_string(nest.extents[variable]));
  text += " {\n";
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    absl::StrAppend(&text, "  %", id, ": ", std::string(name(nest.values[id].dtype)), " = ",
                    definition_text(nest.values[id]), "\n");
  }
  for (size_t id = 0; id < nest.stores.size(); ++id) {
    const Nest::Store& store = nest.stores[id];
    absl::StrAppend(&text, "  store ", id, ": m", store.memory, "[", to_string(store.index), "] = %",
                    store.value, store.loops.empty() ? "" : " over ", numbered("i", store.loops), "\n");
  }
  return text + "}\n";
}

std::string to_string(const Schedule& schedule) {
  const bool has_block = schedule.lane_threads * schedule.row_threads > 1;
  return absl::StrCat(to_string(schedule.nest), "schedule",
                      has_block ? absl::StrCat(" for blocks of ", schedule.lane_threads, " x ",
                                               schedule.row_threads, " threads")
                                : "",
                      " {\n", TreePrinter(schedule).run(), "}\n");
}

}  // namespace plait::ir
