// Holds a call's arguments against a program's parameters, and finds the sizes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <plait/function.h>

#include "frontend/errors.h"
#include "ir/graph/program.h"

namespace plait::detail {

using SizeValues = absl::InlinedVector<int64_t, 8>;

class Signature {
 public:
  struct Parameter {
    int input;
    const ir::Node* node;
  };

  // It refers to the program.
  explicit Signature(const ir::Program& program);

  Device device() const { return device_; }
  std::span<const Parameter> parameters() const { return parameters_; }

  // Throws, naming what is wrong, unless the program can run on these.
  SizeValues bind(const Call& call, std::span<const Tensor> arguments, const Sizes& given) const;

 private:
  void take_given(const Call& call, const Sizes& given, SizeValues& sizes) const;
  void take_axes(const Call& call, size_t position, const Tensor& argument, SizeValues& sizes) const;
  void check_sizes(const Call& call, const SizeValues& sizes) const;
  [[noreturn]] void refuse_shape(const Call& call, size_t position, const Tensor& argument,
                                 const SizeValues& sizes) const;

  std::string label(size_t position) const;
  std::string expected(size_t position) const;
  std::string describe_known(const SizeValues& sizes) const;

  const ir::Program& program_;
  Device device_;
  std::vector<Parameter> parameters_;
  std::vector<ir::Expr> bounded_;
  int64_t safe_size_ = 0;  // if no size is above it, none of those is too large
};

}  // namespace plait::detail
