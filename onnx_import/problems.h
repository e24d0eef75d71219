// All that keeps a model from being served, for one message.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace plait::onnx_import {

class Problems {
 public:
  // `place` is a node, an input or an initializer, as a message calls it.
  void add(std::string problem, std::string place) {
    found_.emplace_back(std::move(problem), std::move(place));
  }
  size_t count() const { return found_.size(); }
  // Forgets those of an attempt that another will replace.
  void keep_first(size_t count) { found_.resize(count); }

  // A line for each different problem, in the order in which they were found, with its first few places.
  std::string report() const;

 private:
  std::vector<std::pair<std::string, std::string>> found_;
};

}  // namespace plait::onnx_import
