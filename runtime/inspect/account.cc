#include "runtime/inspect/account.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "ir/overloaded.h"
#include "ir/plan/steps.h"
#include "ir/wording.h"
#include "passes/pipeline.h"
#include "runtime/inspect/printable.h"

namespace plait::runtime {
namespace {

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// ", counting one iteration of each while loop", if any such assumption was made.
std::string assumptions_text(const Totals& totals) {
  std::vector<std::string> counted;
  if (totals.has_open_loop) counted.emplace_back("one iteration of each while loop");
  if (totals.has_branch) counted.emplace_back("the costlier arm of each branch");
  return counted.empty() ? "" : ", counting " + absl::StrJoin(counted, " and ");
}

std::string launches_text(const Totals& totals) {
  return absl::StrCat(count_text(totals.launches), totals.launches == 1 ? " launch" : " launches");
}

std::string traffic_text(const Totals& totals) {
  return absl::StrCat(totals.varies ? "about " : "", bytes_text(totals.read), " read, ",
                      bytes_text(totals.written), " written", assumptions_text(totals));
}

// 38-41, 44
std::string ranges_text(const std::set<int>& lines) {
  std::vector<std::string> ranges;
  for (auto next = lines.begin(); next != lines.end();) {
    const int first = *next;
    int last = first;
    while (++next != lines.end() && *next - 1 == last) ++last;
    ranges.push_back(first == last ? absl::StrCat(first) : absl::StrCat(first, "-", last));
  }
  return absl::StrJoin(ranges, ", ");
}

// /encoder/Add, /encoder/Relu
std::string names_text(const std::map<int, std::string>& names, const std::set<int>& numbers) {
  return absl::StrJoin(numbers, ", ", [&](std::string* text, int number) {
    const auto found = names.find(number);
    absl::StrAppend(text, found == names.end() ? absl::StrCat("item ", number) : found->second);
  });
}

bool writes_an_input(const ir::Plan& plan, const ir::Launch& launch) {
  for (size_t memory = 0; memory < launch.buffers.size(); ++memory) {
    if (writes(plan, launch, memory) &&
        plan.buffers[launch.buffers[memory].buffer].role == ir::PlanBuffer::Role::input) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool is_state(const ir::Node& node) {
  return node.op == ir::Op::input && !std::holds_alternative<ir::Input>(node.attributes);
}

bool is_handed_over(const ir::Node& node) { return is_state(node) || node.op == ir::Op::result; }

std::string bytes_text(double bytes) {
  if (bytes < 10000) return ir::counted(static_cast<int64_t>(bytes), "byte");
  static constexpr std::array kUnits = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return absl::StrFormat("%.3g %s", bytes, kUnits[unit]);
}

std::string count_text(double count) { return absl::StrFormat("%.15g", count); }

Account::Account(const Subject& subject)
    : subject_(subject), size_names_(subject.program.size_names()), sizes_(subject.sizes) {
  add_local_sizes();
  for (const ir::Launch& launch : subject.plan.launches) {
    for (auto& [path, lines] : lines_of(launch)) lines_[path].merge(lines);
  }
  for_each_step(subject.plan.steps, [&](const ir::Step& step) {
    const auto origin_of = [](const auto& each) {
      if constexpr (requires { each.origin; }) return each.origin;
      return int32_t{-1};
    };
    if (const ir::SourceLine* line = subject.line_of(std::visit(origin_of, step.variant())))
      lines_[line->file].insert(line->line);
  });
  for (const ir::SourceLine& line : subject.program.origins) {
    if (!line.name.empty()) item_names_[line.file].try_emplace(line.line, printable(line.name));
  }
  std::map<std::string_view, int> namesakes;
  for (const auto& [path, lines] : lines_) ++namesakes[last_part(path)];
  for (const auto& [path, lines] : lines_)
    file_names_[path] = printable(namesakes[last_part(path)] == 1 ? last_part(path) : path);
}

// A counter is named after its loop, as the outline numbers them.
void Account::add_local_sizes() {
  const size_t count = subject_.plan.size_count + subject_.plan.local_size_count;
  sizes_.resize(std::max(sizes_.size(), count));
  while (size_names_.size() < count) size_names_.push_back(absl::StrCat("n", size_names_.size()));
  int loops = 0;
  for_each_step(subject_.plan.steps, [&](const ir::Step& step) {
    const auto* loop = std::get_if<ir::LoopStep>(&step.variant());
    if (loop == nullptr) return;
    size_names_[loop->counter] = absl::StrCat("loop", loops++);
    sizes_[loop->counter] = loop->count ? static_cast<int64_t>(value_of(*loop->count) / 2) : 0;
  });
}

LinesByFile Account::lines_of(const ir::Launch& launch) const {
  LinesByFile lines;
  for (const int32_t origin : launch.origins) {
    if (const ir::SourceLine* line = subject_.line_of(origin)) lines[line->file].insert(line->line);
  }
  return lines;
}

std::string Account::place(const ir::SourceLine& line) const {
  return line.name.empty() ? absl::StrCat(file_name(line.file), ":", line.line) : printable(line.name);
}

const std::map<int, std::string>* Account::item_names(std::string_view path) const {
  const auto found = item_names_.find(path);
  return found == item_names_.end() ? nullptr : &found->second;
}

std::string Account::op_name(const ir::Node& node) {
  if (is_state(node)) return "state";
  if (node.op == ir::Op::linalg) return std::string(name(node.as<ir::Linalg>().routine));
  if (node.op == ir::Op::reduce) return std::string(name(node.as<ir::Reduction>().combiner));
  const auto is_border = [](const ir::Expr& condition) { return !condition.variables().empty(); };
  if (node.op == ir::Op::view && std::ranges::any_of(node.as<ir::IndexMap>().conditions, is_border))
    return "pad";
  return std::string(name(node.op));
}

std::string Account::text_of(const ir::Expr& expr) const { return printable(to_string(expr, size_names_)); }

std::string Account::type_of(const ir::Node& node) const {
  const auto append = [&](std::string* text, const ir::Expr& extent) { *text += text_of(extent); };
  return absl::StrCat(std::string(name(node.dtype)), "[", absl::StrJoin(node.shape, ", ", append), "]");
}

double Account::value_of(const ir::Expr& expr) const {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  return static_cast<double>(std::max<int64_t>(0, expr.evaluate_within(sizes_, kMost).value_or(kMost)));
}

Totals Account::totals_of(const ir::Steps& steps) const {
  Totals all;
  for (const ir::Step& step : steps) {
    const Totals own = totals_of(step);
    all = {all.launches + own.launches,
           all.read + own.read,
           all.written + own.written,
           all.varies || own.varies,
           all.has_open_loop || own.has_open_loop,
           all.has_branch || own.has_branch};
  }
  return all;
}

Totals Account::totals_of(const ir::LoopStep& loop) const {
  Totals totals = totals_of(loop.body);
  totals.has_open_loop = totals.has_open_loop || !loop.count;
  if (!loop.count) return totals;
  // Loops that are nested deeply enough could pass the largest double.
  constexpr double kMost = 1e30;
  for (double* figure : {&totals.launches, &totals.read, &totals.written})
    *figure = std::min(*figure * value_of(*loop.count), kMost);
  totals.varies = totals.varies || mentions_local_size(subject_.plan, *loop.count);
  return totals;
}

Totals Account::totals_of(const ir::Step& step) const {
  const auto traffic = [&](double launches, const ir::Expr& read, const ir::Expr& written) {
    return Totals{launches, value_of(read), value_of(written),
                  mentions_local_size(subject_.plan, read) || mentions_local_size(subject_.plan, written)};
  };
  const auto of_launch_step = [&](const ir::LaunchStep& own) {
    const ir::Launch& launch = subject_.plan.launches[own.launch];
    return traffic(1, launch.bytes_read, launch.bytes_written);
  };
  const auto of_branch = [&](const ir::BranchStep& branch) {
    const Totals a = totals_of(branch.if_true), b = totals_of(branch.if_false);
    Totals costlier = a.read + a.written >= b.read + b.written ? a : b;
    costlier.has_branch = true;
    return costlier;
  };
  return std::visit(
      ir::Overloaded{of_launch_step, of_branch,
                     [&](const ir::CopyStep& copy) { return traffic(0, copy.bytes, copy.bytes); },
                     [&](const ir::LoopStep& loop) { return totals_of(loop); },
                     [](const ir::MeasureStep&) { return Totals(); }},
      step.variant());
}

std::string Account::text_of(const Totals& totals) {
  return absl::StrCat(launches_text(totals), ", ", traffic_text(totals));
}

std::string Account::summary() const {
  const Totals totals = totals_of(subject_.plan.steps);
  std::string text =
      absl::StrCat(launches_text(totals), " of ", ir::counted(std::ssize(subject_.plan.kernels), "kernel"),
                   " for ", subject_.target.processor);
  for (int size = 0; size < subject_.plan.size_count; ++size)
    absl::StrAppend(&text, size == 0 ? ", at " : ", ", printable(size_names_[size]), " = ", sizes_[size]);
  return absl::StrCat(text, ": ", traffic_text(totals));
}

std::string Account::title_of(int index) const {
  const ir::Launch& launch = subject_.plan.launches[index];
  std::vector<std::string> ways;
  if (launch.call)
    ways.push_back(absl::StrCat(name(launch.call->routine), " of ", library_of(launch.call->routine)));
  if (launch.kernel != ir::kNoKernel) ways.push_back(absl::StrCat("kernel ", launch.kernel));
  return absl::StrCat("launch ", index, ": ", absl::StrJoin(ways, ", or else "));
}

std::string Account::source_of(const ir::Launch& launch) const {
  std::vector<std::string> files;
  for (const auto& [path, lines] : lines_of(launch)) {
    const std::map<int, std::string>* names = item_names(path);
    files.push_back(names != nullptr ? names_text(*names, lines)
                                     : absl::StrCat(file_name(path), ":", ranges_text(lines)));
  }
  return files.empty() ? "not known" : absl::StrJoin(files, "; ");
}

std::string Account::ops_of(const ir::Launch& launch) const {
  std::vector<std::pair<std::string, int>> counts;
  for (const ir::NodeId id : launch.nodes) {
    const ir::Node& node = subject_.graph[id];
    if ((node.operands.empty() && node.op != ir::Op::iota) || is_handed_over(node)) continue;
    std::string op = op_name(node);
    const auto known = std::ranges::find(counts, op, &std::pair<std::string, int>::first);
    ++(known == counts.end() ? counts.emplace_back(std::move(op), 0) : *known).second;
  }
  const auto append = [](std::string* text, const std::pair<std::string, int>& each) {
    absl::StrAppend(text, each.second == 1 ? "" : absl::StrCat(each.second, " "), each.first);
  };
  return counts.empty() ? "none: it only copies or fills" : absl::StrJoin(counts, ", ", append);
}

std::string Account::writes_of(const ir::Launch& launch) const {
  const double written = value_of(launch.bytes_written);
  double whole = 0;
  std::vector<std::string> types;
  for (const ir::StoredValue& value : launch.stored) {
    const ir::Node& node = subject_.graph[value.node];
    whole += value_of(product(node.shape)) * byte_size(node.dtype);
    types.push_back(type_of(node));
  }
  // Less than the whole is a region of an update or a concat, and more is the states of a split reduction.
  return absl::StrCat(bytes_text(written), writes_an_input(subject_.plan, launch) ? ", in place" : "", ": ",
                      written == whole ? "" : "toward ", absl::StrJoin(types, ", "));
}

std::string Account::reason_for(const ir::StoredValue& value) const {
  const ir::SourceLine* line = subject_.line_of(value.origin);
  const std::string what =
      line != nullptr ? place(*line)
                      : absl::StrCat("%", value.node, " (", op_name(subject_.graph[value.node]), ")");
  const bool is_unasked = value.reason == passes::kIsAResult && value.origin >= 0 &&
                          value.origin < std::ssize(subject_.motives) &&
                          !subject_.motives[value.origin].empty();
  return absl::StrCat(
      what, " is stored: ", is_unasked ? std::string(subject_.motives[value.origin]) : value.reason);
}

LaunchAccount Account::of_launch(int index) const {
  const ir::Launch& launch = subject_.plan.launches[index];
  const auto tasks = static_cast<int64_t>(std::min<double>(value_of(launch.tasks), ir::kMaxMagnitude));
  LaunchAccount account{
      .title = title_of(index),
      .source = source_of(launch),
      .ops = ops_of(launch),
      .reads = bytes_text(value_of(launch.bytes_read)),
      .writes = writes_of(launch),
      .schedule = absl::StrCat(launch.schedule, "; ",
                               ir::counted(tasks, subject_.target.is_gpu() ? "block" : "task"))};
  if (launch.kernel == ir::kNoKernel) account.schedule = launch.schedule;
  for (const ir::StoredValue& value : launch.stored) {
    std::string reason = reason_for(value);
    if (std::ranges::count(account.reasons, reason) == 0) account.reasons.push_back(std::move(reason));
  }
  return account;
}

}  // namespace plait::runtime
