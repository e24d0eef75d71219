// A plan in the user's terms: the words that explain, dot and html share. All of them are printable.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/inspect/subject.h"

namespace plait::runtime {

// Line numbers, by path.
using LinesByFile = std::map<std::string_view, std::set<int>>;

// Whether a node of the subject's graph is the state of a loop, as an iteration finds it.
bool is_state(const ir::Node& node);
// Whether it is that, or a result of a loop or a branch. It computes nothing, and is one of its operands.
bool is_handed_over(const ir::Node& node);

// 1.05 MB
std::string bytes_text(double bytes);
// A whole number, which may be beyond any integer type.
std::string count_text(double count);

// What some steps do in one run of them.
struct Totals {
  double launches = 0;
  double read = 0;  // bytes
  double written = 0;
  bool varies = false;         // Whether a figure mentions a local size, and so is an estimate.
  bool has_open_loop = false;  // A loop with no count is counted as one iteration.
  bool has_branch = false;     // A branch is counted as its arm with more traffic.
};

struct LaunchAccount {
  std::string title;   // launch 1: kernel 0
  std::string source;  // solver.cc:38-41, 44
  std::string ops;     // 8 add, exp
  std::string reads;   // 1.05 MB
  std::string writes;  // 1.05 MB: f32[512, 512]
  std::string schedule;
  std::vector<std::string> reasons;  // solver.cc:41 is stored: ...
};

// Its figures are for the subject's sizes, with each loop at its middle iteration.
class Account {
 public:
  explicit Account(const Subject& subject);

  // 2 launches on znver2: 2.1 MB read, 2.1 MB written
  std::string summary() const;
  LaunchAccount of_launch(int index) const;
  Totals totals_of(const ir::Steps& steps) const;
  Totals totals_of(const ir::LoopStep& loop) const;
  // 2 launches, 2.1 MB read, 2.1 MB written
  static std::string text_of(const Totals& totals);

  // Of the whole plan.
  const LinesByFile& lines() const { return lines_; }
  LinesByFile lines_of(const ir::Launch& launch) const;
  // The last part of the path, unless another file has the same.
  const std::string& file_name(std::string_view path) const { return file_names_.at(path); }
  // solver.cc:41, for a line that is among lines().
  std::string place(const ir::SourceLine& line) const;

  // The names of a file's items, by number, if it has those in place of lines.
  const std::map<int, std::string>* item_names(std::string_view path) const;

  // exp, sum, pad
  static std::string op_name(const ir::Node& node);
  // f32[rows, 768]
  std::string type_of(const ir::Node& node) const;
  std::string text_of(const ir::Expr& expr) const;
  double value_of(const ir::Expr& expr) const;

 private:
  void add_local_sizes();
  Totals totals_of(const ir::Step& step) const;
  std::string title_of(int index) const;
  std::string source_of(const ir::Launch& launch) const;
  std::string ops_of(const ir::Launch& launch) const;
  std::string writes_of(const ir::Launch& launch) const;
  std::string reason_for(const ir::StoredValue& value) const;

  const Subject& subject_;
  std::vector<std::string> size_names_;  // these two have the local sizes too
  std::vector<int64_t> sizes_;
  LinesByFile lines_;
  std::map<std::string_view, std::string> file_names_;
  std::map<std::string_view, std::map<int, std::string>> item_names_;
};

}  // namespace plait::runtime
