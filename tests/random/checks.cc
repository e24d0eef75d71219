#include "tests/random/checks.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "codegen/llvm/compile.h"
#include "ir/literal.h"
#include "runtime/settings.h"
#include "tests/random/model.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

constexpr const char* kNarrowerCpu = "x86-64-v3";

using Bits = std::vector<uint64_t>;

struct Result {
  Value value;
  Bits bits;
};
using Results = std::vector<Result>;

bool has_narrower_cpu() {
  static const bool has = [] {
    const ir::Target host = codegen::cpu_target();
    if (!host.triple.starts_with("x86_64")) return false;
    const ir::Target narrower = codegen::cpu_target(kNarrowerCpu);
    return codegen::host_can_run(narrower) && narrower.vector_bytes < host.vector_bytes;
  }();
  return has;
}

ir::DType dtype_of(const Value& value) { return static_cast<ir::DType>(value.tensor.dtype()); }

Bits read_bits(const Value& value) {
  const std::vector<std::byte> bytes = value.tensor.to_bytes();
  const size_t width = ir::byte_size(dtype_of(value));
  Bits bits(bytes.size() / width);
  for (size_t i = 0; i < bits.size(); ++i) std::memcpy(&bits[i], &bytes[i * width], width);
  return bits;
}

Results run(const Program& program, const runtime::Overrides& overrides) {
  const runtime::ScopedSettings settings(overrides);
  Results results;
  Tensors outputs;
  {
    const std::vector<Value> values = record(program);
    for (const int output : program.outputs) {
      results.push_back({values[output]});
      outputs.push_back(values[output].tensor);
    }
  }
  eval(outputs);
  for (Result& result : results) result.bits = read_bits(result.value);
  return results;
}

// All NaNs count as one value.
void expect_bits(const Result& actual, const Bits& expected) {
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    const ir::Literal got{dtype_of(actual.value), actual.bits.at(i)};
    const ir::Literal wanted{got.dtype, expected[i]};
    if (got.bits == wanted.bits || (std::isnan(got.to_double()) && std::isnan(wanted.to_double()))) continue;
    throw std::runtime_error(absl::StrCat(actual.value.name, " at ",
                                          spell(unflatten(i, actual.value.shape())), " is ", to_string(got),
                                          ", not ", to_string(wanted)));
  }
}

void expect_same(const Results& actual, const Results& expected) {
  for (size_t output = 0; output < expected.size(); ++output)
    expect_bits(actual[output], expected[output].bits);
}

}  // namespace

std::optional<std::string> find_failure(const Program& program) {
  const char* stage = "checked by the interpreter";
  try {
    const Results results = run(program, {.fuse = true, .check = true, .threads = 1});
    stage = "against the eager model";
    for (const Result& result : results) {
      if (result.value.model) expect_bits(result, *result.value.model);
    }
    stage = "on 3 threads, against 1";
    expect_same(run(program, {.fuse = true, .check = false, .threads = 3}), results);
    if (std::ranges::none_of(program.steps,
                             [](const Step& step) { return step.operation->kind == Kind::reduction; })) {
      stage = "unfused, against fused";
      expect_same(run(program, {.fuse = false, .check = false}), results);
    }
    stage = "for x86-64-v3, checked by the interpreter";
    if (has_narrower_cpu()) run(program, {.fuse = true, .check = true, .cpu = kNarrowerCpu});
  } catch (const Inapplicable&) {
    throw;
  } catch (const std::exception& error) {
    return absl::StrCat(stage, ": ", error.what());
  }
  return std::nullopt;
}

}  // namespace plait::fuzz
