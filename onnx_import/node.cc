#include "onnx_import/node.h"

#include <algorithm>
#include <bit>

#include "onnx_import/importer.h"

namespace plait::onnx_import {
namespace {

using onnx::AttributeProto;

constexpr int64_t kLargestSize = int64_t{1} << 31;

int64_t checked_size(std::string_view name, int64_t value, int64_t least) {
  if (value < least || value > kLargestSize) refuse("the attribute ", name, " cannot be ", value);
  return value;
}

}  // namespace

Node::Node(Importer& importer, const Scope& scope, const onnx::NodeProto& message, Attributes attributes,
           Values inputs, int64_t version)
    : importer_(importer),
      scope_(scope),
      message_(message),
      attributes_(std::move(attributes)),
      unread_(attributes_),
      inputs_(std::move(inputs)),
      is_read_(inputs_.size()),
      version_(version) {}

Device Node::device() const { return importer_.file().device(); }

const Value& Node::value(size_t input) {
  static const Value left_out;
  if (input >= inputs_.size()) return left_out;
  is_read_[input] = true;
  return inputs_[input];
}

const Tensor& Node::operator[](size_t input) {
  if (!value(input).tensor.defined())
    refuse("input ", input, has(input) ? " must be a tensor" : " is missing");
  return inputs_[input].tensor;
}

const Tensors& Node::sequence(size_t input) {
  if (!value(input).sequence) refuse("input ", input, " must be a sequence");
  return *inputs_[input].sequence;
}

Tensors Node::tensors(size_t first) {
  Tensors all;
  for (size_t input = first; input < inputs_.size(); ++input) all.push_back((*this)[input]);
  return all;
}

size_t Node::output_count() const { return message_.output_size(); }

bool Node::wants(size_t output) const {
  return output < output_count() && !message_.output(static_cast<int>(output)).empty();
}

const AttributeProto* Node::find(std::string_view name, int type, bool is_required) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    if (is_required) refuse("the attribute ", name, " is missing");
    return nullptr;
  }
  if (found->second->type() != type)
    refuse("the attribute ", name, " must have the type ", AttributeProto::AttributeType_Name(type));
  disregard(name);
  return found->second;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto* found = find(name, AttributeProto::INT, !fallback);
  return found != nullptr ? found->i() : *fallback;
}

int64_t Node::size(std::string_view name, std::optional<int64_t> fallback, int64_t least) {
  return checked_size(name, integer(name, fallback), least);
}

double Node::real(std::string_view name, std::optional<double> fallback) {
  const AttributeProto* found = find(name, AttributeProto::FLOAT, !fallback);
  return found != nullptr ? found->f() : *fallback;
}

std::string Node::text(std::string_view name, const std::optional<std::string>& fallback) {
  const AttributeProto* found = find(name, AttributeProto::STRING, !fallback);
  return found != nullptr ? found->s() : *fallback;
}

std::string_view Node::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string given = text(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) refuse(name, " = '", quotable(given), "' is not supported");
  return *found;
}

Value Node::constant(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found != attributes_.end() && found->second->type() == AttributeProto::SPARSE_TENSOR)
    return importer_.file().read(find(name, AttributeProto::SPARSE_TENSOR, true)->sparse_tensor());
  return importer_.file().read(find(name, AttributeProto::TENSOR, true)->t());
}

Ints Node::integers(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::INTS, false);
  return found != nullptr ? Ints(found->ints().begin(), found->ints().end()) : Ints();
}

std::vector<double> Node::reals(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::FLOATS, false);
  if (found == nullptr) return {};
  return {found->floats().begin(), found->floats().end()};
}

std::vector<std::string> Node::texts(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::STRINGS, false);
  if (found == nullptr) return {};
  return {found->strings().begin(), found->strings().end()};
}

Ints Node::sizes(std::string_view name, size_t count, int64_t fallback, int64_t least) {
  Ints values = integers(name);
  if (values.empty()) values.assign(count, fallback);
  if (values.size() != count) refuse("the attribute ", name, " must have ", count, " entries");
  for (const int64_t value : values) checked_size(name, value, least);
  return values;
}

Values Node::run(std::string_view graph, const Values& arguments, const std::optional<Tensor>& iteration) {
  return importer_.run_subgraph(find(graph, AttributeProto::GRAPH, true)->g(), scope_, arguments, iteration);
}

std::optional<Values> Node::attempt(const std::function<Values()>& record) {
  const std::optional<size_t> number = importer_.attempts().begin();
  if (!number) return none;
  const size_t earlier = importer_.problems().count();
  const auto forget = [&] {
    importer_.attempts().fail(*number);
    importer_.problems().keep_first(earlier);
    return none;
  };
  try {
    Values results = record();
    if (importer_.problems().count() == earlier) return results;
    return forget();
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    return forget();
  } catch (const GraphFailed&) {
    return forget();
  }
}

bool Node::may_be_skipped() const { return scope_.is_in_subgraph; }

bool Node::is_in_loop() const { return !scope_.iterations.empty(); }

Tensor Node::random_key() {
  const bool has_seed = has_attribute("seed");
  return importer_.next_key(scope_, has_seed ? std::optional(std::bit_cast<uint64_t>(real("seed"))) : none);
}

void Node::check_all_read() const {
  if (!unread_.empty()) refuse("the attribute ", quotable(unread_.begin()->first), " is not supported here");
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (has(input) && !is_read_[input]) refuse("input ", input, " is not supported");
  }
}

}  // namespace plait::onnx_import
