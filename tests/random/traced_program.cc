#include "tests/random/traced_program.h"

#include "frontend/extents.h"
#include "tests/random/as_function.h"
#include "tests/random/operation.h"

namespace plait::fuzz {

TracedProgram::TracedProgram(const Program& program, Options options)
    : program_(program),
      options_(std::move(options)),
      source_steps_(source_steps(program)),
      sources_(make_sources()),
      parameters_(choose_parameters()),
      named_(choose_names()),
      function_(trace()) {}

Tensors TracedProgram::arguments(Variation variation) const {
  Tensors arguments;
  for (const int parameter : parameters_) {
    Extents shape = program_.steps[source_steps_[parameter]].shape;
    for (int64_t& extent : shape)
      extent = named_.contains(extent) ? vary(program_, extent, variation) : extent;
    arguments.push_back(record_source(program_, source_steps_[parameter], shape).tensor);
  }
  return arguments;
}

Sizes TracedProgram::sizes(Variation variation) const {
  Sizes sizes;
  for (const int64_t extent : named_) sizes[name_of_extent(extent)] = vary(program_, extent, variation);
  return sizes;
}

Tensors TracedProgram::make_sources() const {
  Tensors sources;
  for (const int step : source_steps_)
    sources.push_back(record_source(program_, step, program_.steps[step].shape).tensor);
  return sources;
}

std::vector<int> TracedProgram::choose_parameters() const {
  std::vector<int> parameters = {0};
  for (int source = 1; source < std::ssize(sources_); ++source) {
    if (!options_.captures || !is_captured(program_.steps[source_steps_[source]]))
      parameters.push_back(source);
  }
  return parameters;
}

std::set<int64_t> TracedProgram::choose_names() const {
  std::set<int64_t> extents;
  for (const int parameter : parameters_)
    extents.insert(sources_[parameter].shape().begin(), sources_[parameter].shape().end());
  std::set<int64_t> named;
  for (const int64_t extent : extents) {
    if (extent < 2 || options_.never_named.contains(extent) ||
        Random(program_.steps.front().seed + 7 * extent).one_in(5))
      continue;
    named.insert(extent);
    if (!can_trace_with(named)) named.erase(extent);
  }
  return named;
}

// Traced code refuses to match a name with a number, or to broadcast a named extent that happens to be 1.
bool TracedProgram::can_trace_with(const std::set<int64_t>& named) const {
  struct Recorded {};
  const auto require_no_broadcast = [](const Tensor& result) {
    for (const Extent extent : detail::extents_of(result.shape()))
      require(extent.is_number() || number_behind(extent) > 1);
  };
  const auto record_only = [&](const Tensors& parameters) -> Tensors {
    outputs_of(program_, with_captured(parameters), kAsWritten, require_no_broadcast);
    if (program_.is_differentiated) results_of(program_, with_captured(parameters));
    throw Recorded();
  };
  try {
    plait::trace(record_only, specs(named));
  } catch (const Recorded&) {
    return true;
  } catch (const ShapeError&) {
  } catch (const Inapplicable&) {
  }
  return false;
}

std::vector<Spec> TracedProgram::specs(const std::set<int64_t>& named) const {
  std::vector<Spec> specs;
  for (const int parameter : parameters_) {
    const Tensor& source = sources_[parameter];
    detail::ExtentList extents;
    for (const int64_t extent : source.shape())
      extents.push_back(named.contains(extent) ? Extent(name_of_extent(extent)) : extent);
    specs.push_back({source.dtype(), Shape(extents), source.device()});
  }
  return specs;
}

Tensors TracedProgram::with_captured(const Tensors& parameters) const {
  Tensors sources = sources_;
  for (size_t k = 0; k < parameters_.size(); ++k) sources[parameters_[k]] = parameters[k];
  return sources;
}

Function TracedProgram::trace() const {
  const bool has_typical_sizes = program_.steps.front().seed % 3 == 0;
  return plait::trace(
      [&](const Tensors& parameters) { return results_of(program_, with_captured(parameters)); },
      specs(named_), has_typical_sizes ? sizes(kAsWritten) : Sizes());
}

}  // namespace plait::fuzz
