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
  // Whether the last of those is a key that a call may leave out.
  bool takes_random_key() const { return takes_random_key_; }

  // Of the sizes that a call gives. The measured ones follow those.
  std::vector<std::string> size_names() const;
  bool measures_sizes() const { return given_count_ < program_.sizes.size(); }

  // Throws, naming what is wrong, unless the program can run on these. Each measured size is 1 so far.
  SizeValues bind(const Call& call, std::span<const Tensor> arguments, const Sizes& given) const;
  // Sets a size that the run has measured, and throws unless the program can go on with it.
  void take_measured(const Call& call, int size, int64_t value, SizeValues& sizes) const;

  // As `bind`, for arguments whose extents may be named. It returns only the sizes that a call gives. Unless
  // they are all numbers, it leaves the program's requirements to the caller.
  ExtentList bind_extents(const Call& call, std::span<const Tensor> arguments,
                          const NamedExtents& given) const;

 private:
  void take_given(const Call& call, const Sizes& given, SizeValues& sizes) const;
  void take_axes(const Call& call, size_t position, const Tensor& argument, SizeValues& sizes) const;
  size_t find_size(const Call& call, const std::string& name) const;
  void check_count(const Call& call, std::span<const Tensor> arguments) const;
  void check_type(const Call& call, size_t position, const Tensor& argument) const;
  [[noreturn]] void refuse_missing(const Call& call, size_t size) const;
  // These two test what mentions no size after the known ones, of which there are so many.
  void check_magnitudes(const Call& call, const SizeValues& sizes, size_t known) const;
  void check_requirements(const Call& call, const SizeValues& sizes, size_t known) const;
  bool is_due(const ir::Expr& expr, size_t known) const;
  [[noreturn]] void refuse_shape(const Call& call, size_t position, const Tensor& argument,
                                 const SizeValues& sizes) const;

  std::string label(size_t position) const;
  std::string expected(size_t position) const;
  std::string describe_known(const SizeValues& sizes) const;

  const ir::Program& program_;
  Device device_;
  size_t given_count_;
  bool takes_random_key_ = false;
  std::vector<Parameter> parameters_;
  std::vector<ir::Expr> bounded_;
  int64_t safe_size_ = 0;  // if no size is above it, none of those is too large
};

}  // namespace plait::detail
