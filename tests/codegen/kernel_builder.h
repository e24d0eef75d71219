// Builds kernels by hand, for tests.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "ir/kernel/kernel.h"

namespace plait::ir {

// Each call appends a statement to the innermost open body.
class KernelBuilder {
 public:
  using Ids = std::vector<ValueId>;

  explicit KernelBuilder(DType index_dtype = DType::i32) { kernel_.index_dtype = index_dtype; }

  int memory(const Memory& memory) {
    kernel_.memories.push_back(memory);
    return static_cast<int>(kernel_.memories.size()) - 1;
  }
  int input(DType dtype, int alignment = 1) { return memory({Space::global, dtype, alignment, 0, false}); }
  int output(DType dtype, int alignment = 1) { return memory({Space::global, dtype, alignment, 0, true}); }
  Expr size() { return Expr::size(kernel_.size_count++); }

  void add(Statement statement) { kernel_.body.push_back(std::move(statement)); }
  // For a statement whose first field is its result.
  template <class Kind, class... Fields>
  ValueId define(Type type, Fields... fields) {
    const ValueId result = new_value(type);
    add(Kind{result, std::move(fields)...});
    return result;
  }

  ValueId constant(double value, Type type) {
    return define<Constant>(type, Literal::from_double(value, type.dtype));
  }
  ValueId scalar(DType dtype) {
    kernel_.scalars.push_back(dtype);
    return define<ScalarArgument>({dtype, 1}, static_cast<int>(kernel_.scalars.size()) - 1);
  }
  ValueId load(const Access& access, int lanes) {
    return define<Load>({kernel_.memories[access.memory].dtype, lanes}, access);
  }
  void store(const Access& access, ValueId value) { add(Store{access, value, kernel_.types[value].lanes}); }
  ValueId compute(Op op, Type type, const Ids& operands) {
    return define<Compute>(type, op, decltype(Compute::operands)(operands.begin(), operands.end()));
  }
  // With the type of the first operand.
  ValueId compute(Op op, const Ids& operands) {
    return compute(op, kernel_.types[operands.front()], operands);
  }
  ValueId shuffle(const Ids& sources, const std::vector<int>& pattern) {
    return define<Shuffle>({kernel_.types[sources.front()].dtype, static_cast<int>(pattern.size())},
                           decltype(Shuffle::sources)(sources.begin(), sources.end()), pattern);
  }

  // `body` goes from the counter and the current values to the next ones. Returns the loop's results.
  Ids carry(LoopKind kind, const Expr& begin, const Expr& end, const Ids& initial,
            const std::function<Ids(const Expr&, const Ids&)>& body) {
    Loop loop{kind, ++depth_, begin, end, {}, {}};
    Ids current;
    for (const ValueId value : initial) current.push_back(new_value(kernel_.types[value]));
    std::swap(loop.body, kernel_.body);
    const Ids next = body(Expr::variable(loop.variable), current);
    std::swap(loop.body, kernel_.body);
    --depth_;

    Ids results;
    for (size_t k = 0; k < initial.size(); ++k) {
      results.push_back(new_value(kernel_.types[initial[k]]));
      loop.carried.push_back({initial[k], current[k], next[k], results.back()});
    }
    add(std::move(loop));
    return results;
  }

  void loop(LoopKind kind, const Expr& end, const std::function<void(const Expr&)>& body) {
    carry(kind, 0, end, {}, [&](const Expr& counter, const Ids& /*current*/) {
      body(counter);
      return Ids();
    });
  }

  const Kernel& kernel() const { return kernel_; }

 private:
  ValueId new_value(Type type) {
    kernel_.types.push_back(type);
    return static_cast<ValueId>(kernel_.types.size()) - 1;
  }

  Kernel kernel_;
  int depth_ = 0;
};

inline Expr lane_variable() { return Expr::variable(kLane); }

}  // namespace plait::ir
