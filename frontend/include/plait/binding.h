// What a binding to another language needs beside the API. Programs have no use for it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include <plait/tensor.h>
#include <plait/training.h>

#pragma GCC visibility push(default)
namespace plait::detail {

// How a view is taken of a base. It holds neither tensor, so it can be replayed on a later value of the base,
// and does not keep an update from being in place. Chains of views are merged, so that a write through one
// costs what it changes.
class ViewPath {
 public:
  // It takes nothing but views of its argument, or the real or imaginary part of a complex one.
  using View = std::function<Tensor(const Tensor&)>;

  // The whole of the base.
  explicit ViewPath(const Tensor& base);
  // What `view` takes of this path's result.
  ViewPath then(const View& view) const;

  [[nodiscard]] Tensor replay(const Tensor& base, Caller caller) const;
  // These rebind the base, and need a path that holds no element twice. The first is replay(base).set(...).
  // The second puts back a changed replay(base).
  void set(Tensor& base, std::span<const Index> indices, Operand value) const;
  void replace(Tensor& base, const Tensor& changed, Caller caller) const;

  // Whether strides could express it on a row-major base, so that NumPy would make no copy.
  bool is_strided() const;
  bool operator==(const ViewPath& other) const;

 private:
  struct Steps;
  std::shared_ptr<const Steps> steps_;
};

// The value of a view of one element, apart from the memory of its base.
[[nodiscard]] Tensor snapshot(Arg element);

// `target = op(target, other)` under the rules of +=, for the operators that C++ lacks.
void assign_result(Tensor& target, std::string_view name, Tensor (*op)(Operand, Operand),
                   const Operand& other);

// The two halves of attributed_to. It returns the place that was in force, which may be none.
Caller exchange_attribution(Caller place);

// Whether computing x would read memory that plait borrows.
bool reads_borrowed_memory(const Tensor& x);

// Whether x is f32 though nobody asked for that.
bool has_default_float(const Tensor& x);
// For plain numbers: the default float, with the doubles as its recipe.
[[nodiscard]] Tensor from_plain_floats(std::span<const double> numbers, const Shape& shape, Caller caller);
// An integer beyond 64 bits, given as the nearest double. Only an op that works on floats takes it.
Operand huge_integer(double nearest, Caller caller);

// Whether one of the results is computed from x, which is traced.
bool depends_on(const Tensors& results, const Tensor& x);

// As sgd_step and adamw_step, but the new values stay pending. They are to be evaluated together.
void record_sgd_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
                     const SgdOptions& options);
void record_adamw_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
                       const AdamWOptions& options);

// A long evaluation calls `source` on its own thread between launches. If that answers `now`, the evaluation
// stops and every tensor keeps its value. One that was asked for then throws Interrupted.
enum class Interrupt : uint8_t { impossible, not_yet, now };
void set_interrupt_source(Interrupt (*source)());
class Interrupted : public Error {
 public:
  using Error::Error;
};

}  // namespace plait::detail
#pragma GCC visibility pop
