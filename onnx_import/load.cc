// From a model's inputs and outputs to a Function's parameters and results.
#include <algorithm>
#include <set>

#include <plait/onnx.h>

#include "onnx_import/importer.h"

namespace plait {
namespace onnx_import {
namespace {

// Makes identifiers of the model's names, and keeps them apart.
class Names {
 public:
  std::string claim(const std::string& given) {
    constexpr size_t kLongestName = 200;
    const auto is_digit = [](char sign) { return sign >= '0' && sign <= '9'; };
    const auto is_other = [&](char sign) {
      return !is_digit(sign) && ((sign | 32) < 'a' || (sign | 32) > 'z');
    };
    std::string stem = given.substr(0, kLongestName);
    std::ranges::replace_if(stem, is_other, '_');
    if (stem.empty() || is_digit(stem[0])) stem.insert(0, "_");
    // Graph files give i0, i1, ... to positions.
    if (stem.size() > 1 && stem[0] == 'i' && std::ranges::all_of(stem.substr(1), is_digit)) stem += '_';
    std::string name = stem;
    while (!taken_.insert(name).second) name = text_of(stem, "_", ++repeats_[stem]);
    return name;
  }

 private:
  std::set<std::string> taken_ = {"min", "max", std::string(kRandomKeyName)};
  std::map<std::string, int> repeats_;
};

class Loader {
 public:
  Loader(const std::filesystem::path& path, const OnnxOptions& options)
      : options_(options), file_(path, options.device), survey_(file_.model(), problems_) {
    const onnx::GraphProto& graph = file_.model().graph();
    if (graph.output().empty()) throw FileError("its graph has no outputs");
    const std::vector<const onnx::ValueInfoProto*> inputs = parameters_of(graph);
    std::vector<std::string> input_names;
    for (const onnx::ValueInfoProto* input : inputs) input_names.push_back(names_.claim(input->name()));
    for (const onnx::ValueInfoProto& output : graph.output())
      result_names_.push_back(names_.claim(output.name()));
    for (size_t index = 0; index < inputs.size(); ++index) add_input(*inputs[index], input_names[index]);
    for (const Sizes* given : {&options.sizes, &options.typical}) {
      for (const auto& [name, value] : *given) check_size(name, value);
    }
  }

  Function load() {
    const size_t surveyed = problems_.count();
    for (bool has_key = false;; problems_.keep_first(surveyed)) {
      attempts_.begin_pass();
      try {
        Function function = record(has_key);
        if (attempts_.is_pass_clean()) return function;
      } catch (const NeedsKey&) {
        has_key = true;
      }
    }
  }

 private:
  struct Dimension {
    std::string given;  // the model's name for it, if it has one
    std::string name;
  };

  static std::optional<int64_t> value_in(const Sizes& sizes, const Dimension& dimension) {
    for (const std::string* name : {&dimension.name, &dimension.given}) {
      if (const auto found = sizes.find(*name); found != sizes.end()) return found->second;
    }
    return none;
  }

  // Writers mark a free dimension that has no name in several ways.
  Extent extent_of(const onnx::TensorShapeProto::Dimension& message, const std::string& fallback) {
    if (message.has_dim_value() && message.dim_value() >= 0) return message.dim_value();
    const std::string& spelled = message.dim_param();
    const std::string given = spelled == "?" || spelled == "None" || spelled == "-1" ? "" : spelled;
    auto found = given.empty() ? dimensions_.end() : std::ranges::find(dimensions_, given, &Dimension::given);
    if (found == dimensions_.end())
      found = dimensions_.insert(found, {given, names_.claim(given.empty() ? fallback : given)});
    const std::optional<int64_t> fixed = value_in(options_.sizes, *found);
    return fixed ? Extent(*fixed) : Extent(found->name);
  }

  void add_input(const onnx::ValueInfoProto& input, const std::string& name) try {
    constexpr int kMaxRank = 32;
    input_bits_.emplace_back();
    if (!input.type().has_tensor_type()) refuse("only tensors can be inputs");
    const onnx::TypeProto::Tensor& type = input.type().tensor_type();
    const ElementType element = element_type(type.elem_type());
    if (!type.has_shape()) refuse("an input must have a rank");
    if (type.shape().dim_size() > kMaxRank) refuse("the rank is above the limit of ", kMaxRank);
    Extents shape;
    for (const auto& dimension : type.shape().dim())
      shape.push_back(extent_of(dimension, text_of(name, "_", shape.size())));
    specs_.push_back({element.dtype, Shape(shape), options_.device, name});
    input_bits_.back() = element.narrow_bits;
  } catch (const Error& error) {
    problems_.add(error.what(), "the input " + quotable(input.name()));
  }

  void check_size(const std::string& name, int64_t value) const {
    if (value < 0) throw ShapeError(text_of(name, " is ", value, ", and a size is never negative"));
    std::string known;
    for (const Dimension& each : dimensions_) {
      if (name == each.name || (!name.empty() && name == each.given)) return;
      known += (known.empty() ? "" : ", ") + each.name;
    }
    throw ShapeError("there is no named extent '" + name + "'. There are [" + known + "]");
  }

  Tensors results_of(const Tensors& parameters, bool has_key) {
    std::vector<std::optional<Value>> arguments;
    auto next = parameters.begin();
    for (const std::optional<int> bits : input_bits_)
      arguments.push_back(bits ? std::optional(Value(*next++, *bits)) : none);
    Tensors results;
    try {
      Importer importer(file_, survey_, problems_, attempts_,
                        has_key ? std::optional(parameters.back()) : none);
      for (const Value& result : importer.run_model(arguments)) {
        if (!result.tensor.defined())
          problems_.add("only tensors can be outputs", "the output " + result_names_[results.size()]);
        results.push_back(result.tensor);
      }
    } catch (const GraphFailed&) {
      results.clear();
    }
    if (problems_.count() > 0) throw Error("plait cannot serve this model:" + problems_.report());
    return results;
  }

  Function record(bool has_key) {
    std::vector<Spec> specs = specs_;
    if (has_key) specs.push_back({u64, {}, options_.device, std::string(kRandomKeyName)});
    Sizes typical;
    for (const Dimension& dimension : dimensions_) {
      const std::optional<int64_t> value = value_in(options_.typical, dimension);
      if (value && !value_in(options_.sizes, dimension)) typical[dimension.name] = *value;
    }
    const auto body = [&](const Tensors& parameters) { return results_of(parameters, has_key); };
    return trace(body, specs, typical, Caller()).with_result_names(result_names_, Caller());
  }

  const OnnxOptions& options_;
  ModelFile file_;
  Problems problems_;
  Attempts attempts_;
  Survey survey_;
  Names names_;
  std::vector<Dimension> dimensions_;
  std::vector<Spec> specs_;
  std::vector<std::optional<int>> input_bits_;  // For an input with a problem, which has no Spec, it is none.
  std::vector<std::string> result_names_;
};

}  // namespace
}  // namespace onnx_import

Function load_onnx(const std::filesystem::path& path, const OnnxOptions& options, Caller caller) {
  const auto explained = [&](const std::exception& error) {
    const std::string file = std::filesystem::path(caller.file_name()).filename();
    const std::string place = caller.line() == 0 ? "" : onnx_import::text_of(file, ":", caller.line(), ": ");
    return place + "load_onnx: " + path.native() + ": " + error.what();
  };
  try {
    return onnx_import::Loader(path, options).load();
  } catch (const FileError& error) {
    throw FileError(explained(error));
  } catch (const std::filesystem::filesystem_error& error) {
    throw FileError(explained(error));
  } catch (const ShapeError& error) {
    throw ShapeError(explained(error));
  } catch (const DeviceError& error) {
    throw DeviceError(explained(error));
  } catch (const MemoryError& error) {
    throw MemoryError(explained(error));
  } catch (const std::bad_alloc&) {
    throw MemoryError(explained(Error("out of memory")));
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;
    throw Error(explained(error));
  }
}

}  // namespace plait
