// Which ways to record a loop or a branch have failed. An attempt that fails leaves its checks of sizes and
// its measured sizes in the trace, where they would refuse calls that are valid. So the model is recorded
// again, and that pass leaves out the attempts that failed. They are told apart by their order.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace plait::onnx_import {

class Attempts {
 public:
  void begin_pass() {
    next_ = 0;
    is_pass_clean_ = true;
  }
  // The number of the next attempt, or none if it is known to fail.
  std::optional<size_t> begin() {
    if (next_ == has_failed_.size()) has_failed_.push_back(false);
    const size_t number = next_++;
    return has_failed_[number] ? std::nullopt : std::optional(number);
  }
  // The attempts inside it are forgotten, as the next pass will not make them.
  void fail(size_t number) {
    next_ = number + 1;
    has_failed_.resize(next_);
    has_failed_[number] = true;
    is_pass_clean_ = false;
  }
  bool is_pass_clean() const { return is_pass_clean_; }

 private:
  std::vector<bool> has_failed_;
  size_t next_ = 0;
  bool is_pass_clean_ = true;
};

}  // namespace plait::onnx_import
