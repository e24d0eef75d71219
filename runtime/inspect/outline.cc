#include "runtime/inspect/outline.h"

#include <absl/strings/str_cat.h>

#include "ir/wording.h"

namespace plait::runtime {
namespace {

class Outliner {
 public:
  Outliner(const Subject& subject, const Account& account) : subject_(subject), account_(account) {}

  std::vector<OutlineItem> items_for(const ir::Steps& steps) {
    std::vector<OutlineItem> items;
    for (const ir::Step& step : steps)
      items.push_back(std::visit([this](const auto& each) { return this->item_for(each); }, step.variant()));
    return items;
  }

 private:
  static OutlineItem item_for(const ir::LaunchStep& step) { return {.launch = step.launch}; }

  OutlineItem item_for(const ir::CopyStep& copy) const {
    return {.title = "copy: " + bytes_text(account_.value_of(copy.bytes))};
  }

  OutlineItem item_for(const ir::LoopStep& loop) {
    OutlineItem item{.title = absl::StrCat("loop ", loops_++, ": ", iterations_of(loop)),
                     .line = subject_.line_of(loop.origin)};
    item.facts.emplace_back("each time", Account::text_of(account_.totals_of(loop.body)));
    if (loop.count) item.facts.emplace_back("in all", Account::text_of(account_.totals_of(loop)));
    if (account_.totals_of(loop.body).varies) {
      const ir::Expr counter = ir::Expr::size(loop.counter);
      item.facts.emplace_back("counter",
                              absl::StrCat(account_.text_of(counter), ", which is taken as ",
                                           count_text(account_.value_of(counter)), " in these figures"));
    }
    double bytes = 0;
    for (const auto& [first, second] : loop.swaps)
      bytes += account_.value_of(subject_.plan.buffers[first].bytes);
    if (!loop.swaps.empty())
      item.facts.emplace_back("swaps", absl::StrCat(ir::counted(std::ssize(loop.swaps), "pair"),
                                                    " of buffers, for ", bytes_text(bytes), " of state"));
    item.inside = items_for(loop.body);
    return item;
  }

  OutlineItem item_for(const ir::BranchStep& branch) {
    OutlineItem item{.title = absl::StrCat("branch ", branches_++), .line = subject_.line_of(branch.origin)};
    for (const auto& [title, steps] :
         {std::pair("if true", &branch.if_true), std::pair("if false", &branch.if_false)}) {
      const std::string totals = steps->empty() ? "nothing" : Account::text_of(account_.totals_of(*steps));
      item.inside.push_back({.title = absl::StrCat(title, ": ", totals), .inside = items_for(*steps)});
    }
    return item;
  }

  OutlineItem item_for(const ir::MeasureStep& measure) const {
    const ir::Expr size = ir::Expr::size(measure.size);
    return {.title =
                absl::StrCat("measure: reads the extent ", account_.text_of(size), ", which is taken as ",
                             count_text(account_.value_of(size)), " in these figures")};
  }

  // 100 iterations; length - 1 iterations, here 99
  std::string iterations_of(const ir::LoopStep& loop) const {
    if (!loop.count) return "while its condition holds";
    const std::optional<int64_t> known = loop.count->as_constant();
    return absl::StrCat(loop.condition ? "at most " : "",
                        known ? ir::counted(*known, "iteration")
                              : absl::StrCat(account_.text_of(*loop.count), " iterations, here ",
                                             count_text(account_.value_of(*loop.count))));
  }

  const Subject& subject_;
  const Account& account_;
  int loops_ = 0;
  int branches_ = 0;
};

}  // namespace

std::vector<OutlineItem> outline(const Subject& subject, const Account& account) {
  return Outliner(subject, account).items_for(subject.plan.steps);
}

}  // namespace plait::runtime
