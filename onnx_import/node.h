// One node of a graph, as its operator sees it. It notes what the operator reads, so that the importer can
// refuse a node with an attribute or an input that would be ignored.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_import/shapes.h"
#include "onnx_import/value.h"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace plait::onnx_import {

class Importer;
struct Scope;

// Inside a function, those that refer to the caller's have been looked up.
using Attributes = std::map<std::string, const onnx::AttributeProto*, std::less<>>;

class Node {
 public:
  Node(Importer& importer, const Scope& scope, const onnx::NodeProto& message, Attributes attributes,
       Values inputs, int64_t version);

  // Of the opset that defines the operator here.
  int64_t version() const { return version_; }
  Device device() const;

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input].is_present(); }
  // It is empty if the input was left out.
  const Value& value(size_t input);
  // These two refuse an input that is missing, or is of the other kind.
  const Tensor& operator[](size_t input);
  const Tensors& sequence(size_t input);
  std::optional<Tensor> optional(size_t input) { return has(input) ? std::optional((*this)[input]) : none; }
  Tensors tensors(size_t first = 0);

  size_t output_count() const;
  bool wants(size_t output) const;

  bool has_attribute(std::string_view name) const { return attributes_.contains(name); }
  // With no default, the attribute must be there.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = none);
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  // A count or a length, from `least` up to 2^31.
  int64_t size(std::string_view name, std::optional<int64_t> fallback = none, int64_t least = 1);
  double real(std::string_view name, std::optional<double> fallback = none);
  std::string text(std::string_view name, const std::optional<std::string>& fallback = none);
  // One of the choices, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  Value constant(std::string_view name);
  // These are empty if the attribute is not there.
  Ints integers(std::string_view name);
  std::vector<double> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  // As `size`, for a list with so many entries.
  Ints sizes(std::string_view name, size_t count, int64_t fallback, int64_t least = 1);
  // For an attribute that the specification gives no effect on this node's results.
  void disregard(std::string_view name) { unread_.erase(std::string(name)); }

  // Records the graph that an attribute holds. `iteration`, if any, makes its random draws differ.
  Values run(std::string_view graph, const Values& arguments, const std::optional<Tensor>& iteration = none);
  // What `record` returns, or none if it fails, and then its problems are forgotten.
  std::optional<Values> attempt(const std::function<Values()>& record);
  // Whether it lies in a graph that a call might not run.
  bool may_be_skipped() const;
  bool is_in_loop() const;
  // For this node's draws.
  Tensor random_key();

  // Refuses the node unless every attribute and every input has been read.
  void check_all_read() const;

 private:
  const onnx::AttributeProto* find(std::string_view name, int type, bool is_required);

  Importer& importer_;
  const Scope& scope_;
  const onnx::NodeProto& message_;
  Attributes attributes_;
  Attributes unread_;
  Values inputs_;
  std::vector<bool> is_read_;
  int64_t version_;
};

}  // namespace plait::onnx_import
