// Functions: computations that are recorded once, and then called at any size or exported.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/engine.h>
#include <plait/lambdas.h>
#include <plait/tensor.h>

namespace plait::detail {
class FunctionState;
struct FunctionAccess;
}  // namespace plait::detail

#pragma GCC visibility push(default)
namespace plait {

// One parameter. Its extents may be named: Spec{f32, {"rows", 768}}.
struct Spec {
  DType dtype = f32;
  Shape shape;
  Device device = cpu;
  std::string name = {};  // for messages and exported headers
};

// A last parameter of this name, u64 and of rank 0, is a key for random draws that a call may leave out. It
// then takes the next key of the process's generator. An export always takes it.
inline constexpr std::string_view kRandomKeyName = "plait_random_key";

// Values of named extents.
using Sizes = std::map<std::string, int64_t>;
// The same for a call inside a trace or a loop, where a value may be named itself.
using NamedExtents = std::map<std::string, Extent>;

struct ExportOptions {
  // CPUs of one architecture, of which the library runs the best that it can: "host", "aarch64", or LLVM's
  // names, as in "x86-64-v3,x86-64-v4,znver4". Or GPU architectures, such as "sm_80,sm_90". By default, the
  // function's own device.
  std::string target = {};
  // Making the shared library takes the system's linker, or the compiler driver that `linker` names.
  bool shared_library = true;
  std::string linker = {};
  // The arrays that take a pitch: the bytes from one index along their first axis to the next. They are named
  // as in the header: by a Spec's name, or else as "in0", "in1", ... and "out0", "out1", ...
  std::vector<std::string> row_pitch = {};
  // Whether the captured tensors go to NAME.weights.safetensors, which the library opens, and not into the
  // library. They may then have any size.
  bool weights_file = false;
};

// A cheap handle to a function that never changes. Any number of threads may call it at once.
class Function {
 public:
  // From the text that dump gives. A mistake is an Error with its line and column.
  static Function parse(std::string_view graph_text, Caller = Caller::current());

  // Computes the results now. A tensor that is moved in, and that nothing else can see, may be updated in
  // place: state = f(std::move(state)). `sizes` gives the named extents that are no axis of a parameter.
  // If it throws, the Error gives the arguments back. If an argument is traced or is being differentiated, or
  // inside a branch, it records the function's ops instead, as its body would.
  [[nodiscard]] Tensors operator()(Tensors arguments, const Sizes& sizes = {},
                                   Caller = Caller::current()) const;
  template <class = void>  // so that plain numbers choose the overload above
  [[nodiscard]] Tensors operator()(const Tensors& arguments, const NamedExtents& sizes,
                                   Caller caller = Caller::current()) const {
    return call_with_extents(arguments, sizes, caller);
  }
  // For a braced list, which would otherwise hold on to what is moved into it.
  template <size_t kCount>
  [[nodiscard]] Tensors operator()(Tensor (&&arguments)[kCount], const Sizes& sizes = {},
                                   Caller caller = Caller::current()) const {
    return consume(arguments, sizes, caller);
  }
  // With plain arguments: f(x, y).
  template <std::same_as<Tensor>... Rest>
  [[nodiscard]] Tensors operator()(detail::Located<Tensor> first, Rest... rest) const {
    return (*this)({std::move(first.value), std::move(rest)...}, {}, first.caller);
  }

  // Those that a call must give, so not a key that it may leave out.
  std::vector<Spec> parameters() const;
  bool takes_random_key() const;
  // A size that a call measures has a name of its own here.
  std::vector<Spec> results() const;
  // The same function, with a name for each result, which exported headers and graph files then use.
  [[nodiscard]] Function with_result_names(const std::vector<std::string>& names,
                                           Caller = Caller::current()) const;
  // The named extents that a call gives, in the order of their first appearance.
  std::vector<std::string> size_names() const;

  // As the free functions of these names. The stages after `graph` are those of a call at the typical sizes.
  std::string dump(Stage stage = Stage::graph, const std::string& target = "",
                   Caller = Caller::current()) const;
  std::string explain(Caller = Caller::current()) const;

  // Writes NAME.h, libNAME.a and libNAME.so, which need no part of plait.
  void export_to(const std::filesystem::path& directory, std::string_view name,
                 const ExportOptions& options = {}, Caller = Caller::current()) const;

 private:
  friend struct detail::FunctionAccess;
  explicit Function(std::shared_ptr<const detail::FunctionState> state) : state_(std::move(state)) {}

  // Leaves the arguments holding nothing.
  [[nodiscard]] Tensors consume(std::span<Tensor> arguments, const Sizes& sizes, Caller caller) const;
  [[nodiscard]] Tensors call_with_extents(const Tensors& arguments, const NamedExtents& sizes,
                                          Caller caller) const;

  std::shared_ptr<const detail::FunctionState> state_;
};

// Runs `body` once, on tensors that stand for the parameters. Tensors that it captures become constants.
// Reading a traced value, or a named extent as a number, throws. The kernels are tuned for the `typical`
// sizes, if any.
[[nodiscard]] Function trace(const std::function<Tensors(const Tensors&)>& body,
                             const std::vector<Spec>& parameters, const Sizes& typical = {},
                             Caller = Caller::current());
// The body may take a Tensor for each parameter, and may return a Tensor, or a pair or a tuple of them.
template <detail::PlainFunction Body>
[[nodiscard]] Function trace(Body body, const std::vector<Spec>& parameters, const Sizes& typical = {},
                             Caller caller = Caller::current()) {
  return trace(detail::on_lists("trace", body, caller), parameters, typical, caller);
}

// As Function::export_to, for one library with an entry point NAME_KEY for each function. Tensors that
// several of them capture are stored once. An array of `row_pitch` is named as "KEY.ARRAY".
void export_functions(const std::map<std::string, Function>& functions,
                      const std::filesystem::path& directory, std::string_view name,
                      const ExportOptions& options = {}, Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
