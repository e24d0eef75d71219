// plait run: calls a graph on .npy files.
#include <algorithm>
#include <iostream>
#include <list>

#include <plait/files.h>

#include "frontend/function/state.h"
#include "frontend/io/arrays.h"
#include "frontend/io/new_file.h"
#include "tools/plait/files.h"
#include "tools/plait/replay.h"

namespace plait::command {
namespace {

using detail::FunctionAccess;

std::string describe(const std::vector<Spec>& parameters) {
  std::string text;
  for (const Spec& spec : parameters) {
    absl::StrAppend(&text, "\n  ", spec.name, spec.name.empty() ? "" : ": ", detail::describe(spec.dtype),
                    detail::describe(spec.shape));
  }
  return text;
}

// A file for each parameter. Those without a name take the places that are left, in order.
std::vector<std::string> assign_files(const std::vector<Spec>& parameters,
                                      std::span<const std::string> words) {
  if (words.size() != parameters.size()) {
    throw std::runtime_error(absl::StrCat("the graph takes ", parameters.size(), " .npy file",
                                          parameters.size() == 1 ? "" : "s", ", not ", words.size(),
                                          describe(parameters)));
  }
  std::vector<std::string> files(parameters.size());
  std::vector<std::string> unnamed;
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    if (name == word || !detail::is_identifier(name)) {
      unnamed.push_back(word);
      continue;
    }
    const auto parameter = std::ranges::find(parameters, name, &Spec::name);
    if (parameter == parameters.end())
      throw std::runtime_error("there is no parameter '" + name + "'. There are:" + describe(parameters));
    std::string& file = files[parameter - parameters.begin()];
    if (!file.empty()) throw UsageError("the parameter " + name + " is given twice");
    file = word.substr(name.size() + 1);
    if (file.empty()) throw UsageError("expected a file after " + word);
  }
  auto next = unnamed.begin();
  for (std::string& file : files) {
    if (file.empty()) file = *next++;
  }
  return files;
}

// A typical value stands in for each size that neither an option nor an argument gives.
Sizes with_defaults(Sizes sizes, const ir::Program& program) {
  std::vector<bool> is_an_axis(program.sizes.size());
  for (const ir::Node& node : program.graph.nodes) {
    if (node.op != ir::Op::input || program.inputs[node.as<ir::Input>().index].data) continue;
    for (const ir::Expr& extent : node.shape) {
      if (const std::optional<int> size = extent.as_size()) is_an_axis[*size] = true;
    }
  }
  for (size_t index = 0; index < program.sizes.size(); ++index) {
    const auto& [name, typical, is_measured] = program.sizes[index];
    if (is_an_axis[index] || is_measured || sizes.contains(name)) continue;
    if (!typical)
      throw std::runtime_error("no argument gives the named extent '" + name + "': pass --size " + name +
                               "=N");
    sizes[name] = *typical;
  }
  return sizes;
}

// No file is replaced until all are written, since one may be the state that the next run starts from.
void save_results(const std::vector<std::string>& paths, const Tensors& results) {
  const detail::Call call{"save_npy", Caller()};
  std::list<detail::Replacement> files;
  for (size_t index = 0; index < results.size(); ++index) {
    write_npy(call, results[index], files.emplace_back(detail::FileCall{call, paths[index]}));
    files.back().finish();
  }
  for (detail::Replacement& file : files) file.commit();
}

void run(const Arguments& arguments) {
  const Function function = FunctionAccess::make(read_program(arguments, Attribution::to_graph_file));
  const ir::Program& program = FunctionAccess::state(function, {"run", Caller()}).program();
  const std::vector<std::string> outputs = arguments.values("--output");
  if (const size_t count = program.graph.outputs.size(); !outputs.empty() && outputs.size() != count)
    throw std::runtime_error(absl::StrCat("the graph has ", count, " result", count == 1 ? "" : "s",
                                          ": give --output once for each, or not at all"));

  const std::vector<Spec> parameters = function.parameters();
  Tensors inputs;
  for (const std::string& file : assign_files(parameters, std::span(arguments.operands()).subspan(1)))
    inputs.push_back(load_npy(file, Caller()).to(parameters[inputs.size()].device, Caller()));
  const Sizes sizes = with_defaults(given_sizes(arguments), program);
  const Tensors results =
      parameters.empty() ? replay(function, sizes) : function(std::move(inputs), sizes, Caller());

  if (!outputs.empty()) return save_results(outputs, results);
  for (size_t index = 0; index < results.size(); ++index) {
    const std::string name = program.result_names.empty() ? "" : " (" + program.result_names[index] + ")";
    std::cout << "result " << index << name << ": " << detail::describe(results[index]) << "\n"
              << results[index] << "\n";
  }
}

}  // namespace

Command run_command() {
  return {
      "run",
      "FILE [[NAME=]INPUT.npy]...",
      "Compute a graph's results from .npy files",
      "It takes a file for each parameter, in order or by name, and prints the results. A file\n"
      "that PLAIT_CHECK=1 wrote holds its inputs, and needs no other argument.",
      {size_option(
           "the value of a named extent that no input gives;\nby default its typical one; may be repeated"),
       {"--output", "FILE.npy", "save a result, and print none; once for each", true, "-o"}},
      run};
}

}  // namespace plait::command
