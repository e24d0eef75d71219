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

struct LaunchAccount {
  std::string title;   // launch 1: kernel 0
  std::string source;  // solver.cc:38-41, 44
  std::string ops;     // 8 add, exp
  std::string reads;   // 1.05 MB
  std::string writes;  // 1.05 MB: f32[512, 512]
  std::string schedule;
  std::vector<std::string> reasons;  // solver.cc:41 is stored: ...
};

class Account {
 public:
  explicit Account(const Subject& subject);

  // 2 launches on znver2: 2.1 MB read, 2.1 MB written
  std::string summary() const;
  LaunchAccount of_launch(int index) const;

  // Of the whole plan.
  const LinesByFile& lines() const { return lines_; }
  LinesByFile lines_of(const ir::Launch& launch) const;
  // The last part of the path, unless another file has the same.
  const std::string& file_name(std::string_view path) const { return file_names_.at(path); }
  // solver.cc:41, for a line that is among lines().
  std::string place(const ir::SourceLine& line) const;

  // exp, sum, pad
  static std::string op_name(const ir::Node& node);
  // f32[rows, 768]
  std::string type_of(const ir::Node& node) const;
  std::string text_of(const ir::Expr& expr) const;

 private:
  double value_of(const ir::Expr& expr) const;
  std::string source_of(const ir::Launch& launch) const;
  std::string ops_of(const ir::Launch& launch) const;
  std::string writes_of(const ir::Launch& launch) const;
  std::string reason_for(const ir::StoredValue& value) const;

  const Subject& subject_;
  std::vector<std::string> size_names_;
  LinesByFile lines_;
  std::map<std::string_view, std::string> file_names_;
};

}  // namespace plait::runtime
