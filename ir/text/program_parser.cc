// Reads a graph file.
#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "ir/graph/graph_verifier.h"
#include "ir/graph/implied_requirements.h"
#include "ir/graph/regions.h"
#include "ir/text/graph_reader.h"
#include "ir/text/program_text.h"

namespace plait::ir {
namespace {

constexpr int kMaxSizes = 1 << 16;
constexpr size_t kLongestName = 255;
constexpr size_t kLongestPath = 4096;

using Bytes = std::vector<std::byte>;

bool is_reserved(std::string_view name) {
  const bool is_position =
      name.size() > 1 && name[0] == 'i' && std::ranges::all_of(name.substr(1), absl::ascii_isdigit);
  return is_position || name == "min" || name == "max";
}

Bytes read_list(LineReader& in, DType dtype) {
  Bytes bytes;
  const size_t width = byte_size(part_dtype(dtype));
  in.expect("[");
  while (!in.accept("]")) {
    if (!bytes.empty() && !in.accept(",")) in.fail_expecting("',' or ']'");
    const Literal element = in.literal(dtype);
    bytes.resize(bytes.size() + width);
    std::memcpy(&bytes[bytes.size() - width], &element.bits, width);
  }
  if (bytes.size() % byte_size(dtype) != 0) in.fail("the last complex number has no imaginary part");
  return bytes;
}

Bytes read_base64(LineReader& in, DType dtype) {
  const TextPlace start = in.place();
  const std::string_view text = in.field();
  std::string decoded;
  if (!absl::Base64Unescape({text.data(), text.size()}, &decoded))
    throw ParseError(start, "this is not base64");
  if (decoded.size() % byte_size(dtype) != 0) throw ParseError(start, "the data ends inside an element");
  const std::span bytes = std::as_bytes(std::span(decoded));
  return {bytes.begin(), bytes.end()};
}

// The inputs or the scalars. Each number from 0 up has exactly one node.
template <class Value>
class Numbered {
 public:
  explicit Numbered(const char* kind) : kind_(kind) {}

  void add(int number, Value value, const TextPlace& place) {
    if (!entries_.try_emplace(number, std::move(value), place).second)
      throw ParseError(place, absl::StrCat(kind_, " ", number, " is defined twice"));
  }

  std::vector<Value> take() {
    std::vector<Value> values;
    for (auto& [number, entry] : entries_) {
      if (number != std::ssize(values))
        throw ParseError(entry.second, absl::StrCat("there is ", kind_, " ", number, ", but no ", kind_, " ",
                                                    values.size()));
      values.push_back(std::move(entry.first));
    }
    return values;
  }

 private:
  const char* kind_;
  std::map<int, std::pair<Value, TextPlace>> entries_;
};

class ProgramParser {
 public:
  explicit ProgramParser(std::string_view text) : in_(text, &size_ids_), reader_(in_) {}

  Program parse(std::string_view file) && {
    read_version();
    while (in_.next_line()) {
      read_statement();
      in_.expect_end();
    }
    reader_.expect_no_open_region();
    Graph& graph = reader_.graph();
    if (graph.outputs.empty()) in_.fail("the file ends without an 'output' statement");
    if (!program_.result_names.empty() && program_.result_names.size() != graph.outputs.size())
      throw ParseError(results_place_, "there must be one name for each output");
    program_.inputs = inputs_.take();
    program_.scalars = scalars_.take();
    graph.input_count = static_cast<int>(program_.inputs.size());
    graph.scalar_count = static_cast<int>(program_.scalars.size());
    graph.size_count = static_cast<int>(program_.sizes.size());
    reader_.verify();
    check_measured_sizes(graph);
    // They only describe the evaluation that was dumped. A call allocates its results row-major.
    for (Output& output : graph.outputs) output.strides.clear();
    program_.graph = std::move(graph);
    ImpliedRequirements implied(program_, in_.arithmetic());
    const TextPlace* next = reader_.places().data();
    add_implied_requirements(program_.graph, implied, next);
    if (program_.origins.empty() && !file.empty()) {
      next = reader_.places().data();
      use_own_lines(program_.graph, file, next);
    }
    return std::move(program_);
  }

 private:
  void read_version() {
    in_.next_line();
    if (!in_.accept("plait"))
      in_.fail_expecting(absl::StrCat("'plait ", kGraphFileVersion, "', with which a graph file starts"));
    const TextPlace start = in_.place();
    const int version = in_.small_number();
    if (version == 0) throw ParseError(start, "there is no version 0");
    if (version > kGraphFileVersion) {
      throw ParseError(start,
                       absl::StrCat("the file has version ", version, ", and this plait reads up to version ",
                                    kGraphFileVersion, ": use a newer plait"));
    }
    in_.expect_end();
    program_.knows_gradients = version >= 2;
  }

  void read_statement() {
    if (in_.accept("%")) return read_node();
    if (reader_.accept_statement()) return;
    if (in_.accept("source")) return read_source();
    if (reader_.is_in_region()) in_.fail_expecting("a node, 'output', 'gradient', 'source' or '}'");
    if (in_.accept("size")) return read_size();
    if (in_.accept("require")) return read_requirement();
    if (in_.accept("device")) return read_device();
    if (in_.accept("results")) return read_result_names();
    if (!in_.accept("gradients"))
      in_.fail_expecting(
          "a node, 'output', 'results', 'size', 'require', 'source', 'device', 'gradient' or 'gradients'");
    in_.expect("unknown");
    program_.knows_gradients = false;
  }

  void read_device() {
    if (std::exchange(has_device_, true)) in_.fail("the device is given twice");
    if (in_.accept("cpu")) return;
    if (!in_.accept("cuda")) in_.fail_expecting("'cpu' or 'cuda'");
    program_.gpu = in_.at_end() ? 0 : in_.small_number();
  }

  void read_result_names() {
    if (!program_.result_names.empty()) in_.fail("the results are named twice");
    results_place_ = in_.place();
    absl::flat_hash_set<std::string_view> seen;
    do {
      const TextPlace start = in_.place();
      if (in_.at_number()) in_.fail_expecting("a name");
      const std::string_view name = in_.word("a name");
      if (!seen.insert(name).second) throw ParseError(start, "two results are called " + excerpt(name));
      program_.result_names.emplace_back(name);
    } while (in_.accept(","));
  }

  void read_size() {
    const TextPlace start = in_.place();
    in_.accept("$");
    if (in_.at_number()) in_.fail_expecting("a name");
    const std::string name(in_.word("a name"));
    if (name.size() > kLongestName) throw ParseError(start, "the name is too long");
    if (is_reserved(name)) throw ParseError(start, "the name " + excerpt(name) + " is reserved");
    if (size_ids_.size() == kMaxSizes)
      throw ParseError(start, absl::StrCat("there are more than ", kMaxSizes, " sizes"));
    if (!size_ids_.try_emplace(name, size_ids_.size()).second)
      throw ParseError(start, excerpt(name) + " is declared twice");
    const bool is_measured = in_.accept("measured");
    program_.sizes.push_back(
        {name, in_.accept("typical") ? std::optional(in_.number_up_to(kMaxMagnitude)) : std::nullopt,
         is_measured});
    size_places_.push_back(start);
  }

  // The verifier has seen that the nodes measure the last sizes.
  void check_measured_sizes(const Graph& graph) const {
    const int first_measured = graph.size_count - measured_size_count(graph);
    for (int size = 0; size < graph.size_count; ++size) {
      if (program_.sizes[size].is_measured == (size >= first_measured)) continue;
      throw ParseError(size_places_[size], size < first_measured
                                               ? "no node measures this size"
                                               : "a node measures this size, so declare it 'measured'");
    }
  }

  void read_requirement() {
    const TextPlace start = in_.place();
    const Conditions conditions = in_.conditions();
    const std::string_view spelling = start.line_text.substr(start.offset, in_.place().offset - start.offset);
    const std::string complaint =
        in_.accept("else")
            ? in_.string()
            : absl::StrCat("the graph requires ", absl::StripAsciiWhitespace(std::string(spelling)));
    in_.expect_end();
    // Each condition holds a copy of the complaint.
    if (conditions.size() > 16) throw ParseError(start, "a requirement has more than 16 comparisons");
    for (const Expr& condition : conditions) {
      if (!condition.variables().empty()) throw ParseError(start, "a requirement may speak only of sizes");
      program_.requirements.push_back({condition, complaint});
    }
  }

  void read_source() {
    const TextPlace start = in_.place();
    source_file_ = in_.string();
    if (source_file_->size() > kLongestPath) throw ParseError(start, "the path is too long");
  }

  void read_node() {
    const std::string_view label = reader_.read_node();
    Node& node = reader_.graph().nodes.back();
    if (!reader_.is_in_region()) read_value(node, label);
    const TextPlace start = in_.place();
    if (in_.accept("line")) {
      if (!source_file_) throw ParseError(start, "a line needs a 'source' statement above it");
      const int line = in_.small_number();
      set_origin(node, {*source_file_, line, in_.accept("named") ? in_.string() : ""});
    }
    reader_.finish_node();
  }

  void read_value(const Node& node, std::string_view label) {
    const TextPlace& place = reader_.places().back();
    if (node.op == Op::input) {
      const std::string name(absl::ascii_isdigit(label.front()) ? "" : label);
      inputs_.add(node.as<Input>().index, {name, read_data(node)}, place);
    } else if (node.op == Op::scalar) {
      in_.expect("value");
      scalars_.add(node.as<Scalar>().index, in_.literal(node.dtype), place);
    }
  }

  std::optional<Data> read_data(const Node& node) {
    const TextPlace start = in_.place();
    const bool has_offset = in_.accept("offset");
    const size_t first = has_offset ? static_cast<size_t>(in_.small_number()) * byte_size(node.dtype) : 0;
    if (!in_.accept("data")) {
      if (has_offset) in_.fail_expecting("'data'");
      return std::nullopt;
    }
    auto bytes = std::make_shared<const Bytes>(in_.accept("base64") ? read_base64(in_, node.dtype)
                                                                    : read_list(in_, node.dtype));
    if (first > bytes->size()) throw ParseError(start, "the offset is past the end of the data");
    const auto count = static_cast<int64_t>(bytes->size() / byte_size(node.dtype));
    const Expr wanted = product(node.shape);
    if (!has_offset && wanted.is_constant() && wanted != count &&
        node.as<Input>().strides == row_major_strides(node.shape)) {
      throw ParseError(start, absl::StrCat("the shape has ", wanted.constant_term(),
                                           " elements, and the data has ", count));
    }
    data_lengths_[node.as<Input>().index] = count;
    return Data::of(first, *bytes, bytes);
  }

  void set_origin(Node& node, SourceLine source) {
    if (program_.origins.empty() || program_.origins.back() != source)
      program_.origins.push_back(std::move(source));
    node.origin.id = static_cast<int32_t>(program_.origins.size()) - 1;
  }

  void use_own_lines(Graph& graph, std::string_view file, const TextPlace*& next) {
    for (Node& node : graph.nodes) {
      set_origin(node, {std::string(file), next++->line});
      for (Region* region : regions_of(node)) {
        Graph inner = **region;
        use_own_lines(inner, file, next);
        *region = Region(std::move(inner));
      }
    }
  }

  void add_implied_requirements(const Graph& graph, ImpliedRequirements& implied, const TextPlace*& next) {
    for (const Node& node : graph.nodes) {
      const TextPlace& place = *next++;
      try {
        implied.add_node(graph, node, place.line);
        if (&graph == &program_.graph && node.op == Op::input &&
            data_lengths_.contains(node.as<Input>().index))
          implied.add_data(node, data_lengths_.at(node.as<Input>().index));
      } catch (const UnsafeNode& fault) {
        throw ParseError(place, fault.what());
      } catch (const CheckedArithmetic::Excess& excess) {
        throw ParseError(place, absl::StrCat("in the range of an index, ", excess.what()));
      }
      const std::optional<Counter> counter = counter_of(node);
      if (counter) implied.enter_loop(*counter);
      for (const Region* region : regions_of(node)) add_implied_requirements(**region, implied, next);
      if (counter) implied.leave_loop();
    }
  }

  LineReader::SizeIds size_ids_;
  LineReader in_;
  GraphReader reader_;
  Program program_;
  Numbered<Program::Input> inputs_{"input"};
  Numbered<Literal> scalars_{"scalar"};
  absl::flat_hash_map<int, int64_t> data_lengths_;  // in elements, by input
  std::vector<TextPlace> size_places_;
  TextPlace results_place_;
  std::optional<std::string> source_file_;
  bool has_device_ = false;
};

}  // namespace

Program parse_program(std::string_view text, std::string_view file) {
  return ProgramParser(text).parse(file);
}

}  // namespace plait::ir
