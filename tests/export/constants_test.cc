// Captured weights keep their size in a Function, its graph file and its export, and no call widens them.
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "frontend/function/state.h"
#include "tests/export/c_programs.h"
#include "tests/export/samples.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr, testing::Not;

constexpr int64_t kRows = 384, kWidth = 256, kCount = kRows * kWidth, kGroup = 32;

using Body = std::function<Tensor(const Tensor&)>;

Tensor weight(DType dtype, const Shape& shape = {kRows, kWidth}) { return random_tensor(shape, dtype, 7); }
Tensor row_scales() { return weight(f32, {kRows, 1}); }

Tensor scaled_by_group(const Tensor& values) {
  const Tensor groups = values.reshape({kRows, kWidth / kGroup, kGroup});
  return (groups.astype(f32) * weight(f16, {kRows, kWidth / kGroup, 1})).reshape({kRows, kWidth});
}
Tensor nibbles() { return random_tensor({kRows, kWidth / 2}, u8, 7, Elements::extreme); }
Tensor interleaved(const Tensor& low, const Tensor& high) {
  return stack({low, high}, -1).reshape({kRows, kWidth});
}
Tensor int4_weight() {
  const Tensor packed = nibbles();
  return scaled_by_group(interleaved(packed & 15, packed >> 4).astype(i8) - 8);
}
constexpr int64_t kInt4Bytes = kCount / 2 + 2 * kCount / kGroup;

Body times(const Tensor& w) {
  return [=](const Tensor& x) { return linear(x, w); };
}
Tensor token_of(const Tensor& x) { return (x[{Slice(), 0}] > 0).astype(i32) * 200 + 3; }
Body looks_up(const Tensor& table) {
  return [=](const Tensor& x) { return table[token_of(x)] + x; };
}

struct Capture {
  std::string name;
  int64_t bytes;  // of all its constants
  Body (*make)();
};
void PrintTo(const Capture& capture, std::ostream* stream) { *stream << capture.name; }

std::vector<Capture> captures() {
  return {
      {"bf16", 2 * kCount, [] { return times(weight(bf16)); }},
      {"f16_transposed", 2 * kCount, [] { return times(weight(f16, {kWidth, kRows}).astype(f32).t()); }},
      {"int8_by_row", kCount + 4 * kRows, [] { return times(weight(i8) * row_scales()); }},
      {"int8_by_group", kCount + 2 * kCount / kGroup, [] { return times(scaled_by_group(weight(i8))); }},
      {"int4_interleaved", kInt4Bytes, [] { return times(int4_weight()); }},
      {"int4_by_division", kInt4Bytes,
       [] {
         const Tensor packed = nibbles();
         return times(scaled_by_group(concat({packed % 16, floor_divide(packed, 16)}, 1)));
       }},
      {"int4_by_shifts", kInt4Bytes,
       [] { return times(scaled_by_group((nibbles().unsqueeze(-1) >> (arange(2, u8) * 4)) & 15)); }},
      {"padded", 2 * (kCount - kWidth),
       [] { return times(pad(weight(bf16, {kRows - 1, kWidth}), {{1, 0}, {0, 0}})); }},
      {"outer_product", 4 * (kRows + kWidth), [] { return times(row_scales() * weight(f32, {kWidth})); }},
      {"broadcast", 4 * kWidth,
       [] { return times(weight(f32, {kWidth}).expand({kRows, kWidth}).contiguous()); }},
      {"bf16_embedding", 2 * kCount, [] { return looks_up(weight(bf16).astype(f32)); }},
      {"int8_embedding", kCount + 4 * kRows, [] { return looks_up(weight(i8) * row_scales()); }},
      {"int4_embedding", kInt4Bytes, [] { return looks_up(int4_weight()); }},
      {"codebook_embedding", kCount / 2 + 4 * 16 + 4 * kRows,
       [] {
         const Tensor packed = nibbles();
         return looks_up(weight(f32, {16})[interleaved(packed & 15, packed >> 4)] * row_scales());
       }},
      {"embedding_with_shuffled_groups", kCount + 4 * kCount / kGroup + kWidth,
       [] {
         const Tensor groups = (arange(kWidth) * 3 % (kWidth / kGroup)).astype(u8).eval();
         return looks_up(weight(i8) * take(weight(f32, {kRows, kWidth / kGroup}), groups, 1));
       }},
      {"tied", 2 * kCount,
       []() -> Body {
         return [w = weight(bf16)](const Tensor& x) { return matmul(w[token_of(x)] + x, w.t()); };
       }},
      {"tied_and_scaled", 4 * kCount,
       []() -> Body {
         return [w = weight(f32)](const Tensor& x) { return linear(x, w * 2) + linear(x, w.flip({0})); };
       }},
      {"split_by_columns", 2 * kCount,
       []() -> Body {
         return [parts = split(weight(bf16, {kWidth, kRows}), 3, 1)](const Tensor& x) {
           return matmul(x, parts[2]) * matmul(x, parts[0]) + matmul(x, parts[1]);
         };
       }},
      {"few_columns", 2 * 8 * kWidth,
       [] { return times(weight(bf16, {kWidth, kRows}).narrow(1, 5, 8).t()); }},
      {"narrowed_while_pending", 2 * kCount, [] { return times((weight(f32) * 3).astype(bf16)); }},
      {"pending_draw", kCount + 4 * kRows,
       [] { return times((randn(random_key(3), {kRows, kWidth}) * 20).astype(i8) * row_scales()); }},
  };
}

Function traced(const Body& body, Extent rows) {
  return trace([&](const Tensors& in) { return Tensors{body(in[0])}; }, {{f32, {rows, kWidth}}});
}

int64_t constant_bytes(const Function& function) {
  int64_t bytes = 0;
  for (const auto& input : detail::FunctionAccess::state(function, {"test", Caller()}).program().inputs)
    bytes += input.data ? static_cast<int64_t>(input.data->bytes) : 0;
  return bytes;
}

class EachCapture : public CPrograms, public testing::WithParamInterface<Capture> {};
INSTANTIATE_TEST_SUITE_P(, EachCapture, testing::ValuesIn(captures()), testing::PrintToStringParamName());

TEST_P(EachCapture, KeepsItsSize) {
  const Body body = GetParam().make();
  const Function function = traced(body, 1);
  EXPECT_EQ(constant_bytes(function), GetParam().bytes);
  EXPECT_EQ(constant_bytes(traced(GetParam().make(), "rows")), GetParam().bytes);
  const Function parsed = Function::parse(function.dump());
  EXPECT_EQ(constant_bytes(parsed), GetParam().bytes);

  const Tensor x = random_tensor({1, kWidth});
  const Counters before = counters();
  const Tensor result = function({x})[0];
  // A thread's scratch memory is not counted, since this is too little work to share.
  EXPECT_LT((counters() - before).bytes_allocated, kCount / 2) << function.explain();
  const Tensor expected = body(x);
  EXPECT_TRUE(allclose(result, expected, 0, 1e-5 * abs(expected).max().item<double>()));
  EXPECT_TRUE(equal(parsed({x})[0], result));

  function.export_to(root(), "narrow", {.shared_library = false});
  constexpr int64_t kMostCode = 40'000;
  EXPECT_LT(std::filesystem::file_size(root() / "libnarrow.a"), GetParam().bytes + kMostCode);
  build_caller(function, "narrow", 1);
  expect_same_bits(call(function, {x}, {}, {result}).outputs, {result});
}

// The two halves of a byte are neighbours along the depth, or along the columns.
TEST(CapturedWork, InterleavedNibblesAreUnpackedInWholeVectors) {
  for (const Tensor& w : {int4_weight(), int4_weight().narrow(0, 0, kWidth).t()}) {
    const Function function = traced(times(w), 40);
    const std::string kernels = function.dump(Stage::kernels);
    EXPECT_THAT(kernels, testing::ContainsRegex("u8x[0-9]+ = load"));
    EXPECT_THAT(kernels, Not(testing::HasSubstr("u8 = load")));
    // A mask may choose between the halves, by the lane alone. Then it is a constant.
    EXPECT_THAT(kernels, Not(testing::ContainsRegex("boolx[0-9]+ = holds\\([^\n]*i0[^\n]*i[1-9]")));
    const Tensor x = random_tensor({40, kWidth});
    EXPECT_TRUE(allclose(function({x})[0], linear(x.astype(f64), copy(w)), 0, 1e-3));
  }
}

TEST(CapturedWork, IsFoldedWhereThatTakesNoMoreMemory) {
  const Tensor variance = random_tensor({kRows, 1}, f32, 1, Elements::positive);
  const Function normalized = traced(times(weight(f32) * (row_scales() * rsqrt(variance + 1e-5))), "rows");
  EXPECT_EQ(constant_bytes(normalized), 4 * kCount);
  EXPECT_THAT(normalized.dump(), Not(HasSubstr("mul")));

  const Function drawn = traced(times(randn(random_key(1), {kRows, kWidth})), "rows");
  EXPECT_EQ(constant_bytes(drawn), 4 * kCount);
  EXPECT_THAT(drawn.dump(), Not(HasSubstr("philox")));

  const Function formula = traced(times(eye(kRows, kWidth)), "rows");
  EXPECT_EQ(constant_bytes(formula), 0);
}

TEST(CapturedWork, IsFoldedIfItIsCostlyThoughItsSourceStays) {
  const Tensor w = weight(i8).astype(f32);
  const Function function = traced([&](const Tensor& x) { return linear(x, w) / (w * w).sum(1); }, "rows");
  EXPECT_EQ(constant_bytes(function), kCount + 4 * kRows);
  EXPECT_THAT(function.dump(), Not(HasSubstr("reduce sum")));
}

TEST(CapturedWork, IsFoldedIfEachCallWouldComputeAWholeTable) {
  const Function function = traced(looks_up(pad(weight(bf16), {{0, 2}, {0, 0}}).astype(f32)), 1);
  EXPECT_EQ(constant_bytes(function), 2 * (kCount + 2 * kWidth));
}

TEST(CapturedWork, SharesMemoryThatIsBorrowedTwice) {
  const std::vector<float> memory(kCount, 0.5F);
  const auto borrowed = [&](int64_t rows) {
    return from_storage(Storage::borrow(memory.data(), 4 * rows * kWidth), f32, {rows, kWidth});
  };
  const Function function = traced(
      [&](const Tensor& x) { return linear(x, borrowed(8)).sum() + linear(x, borrowed(kRows)).sum(); }, 1);
  EXPECT_EQ(constant_bytes(function), 4 * kCount);
  EXPECT_EQ(function({ones({1, kWidth})})[0].item<int>(), (kRows + 8) * kWidth / 2);
}

TEST(CapturedWork, KeepsTheValuesThatItWasTracedWith) {
  Tensor values = ones({kRows, kWidth}, i8).eval(), scales = full({kRows, 1}, 0.5).eval();
  const Function function = traced([&](const Tensor& x) { return linear(x, values * scales); }, 1);
  values.set(0, 9);
  scales += 1;
  eval(values, scales);
  EXPECT_THAT(function({ones({1, kWidth})})[0].to_vector<int>(), testing::Each(kWidth / 2));
}

}  // namespace
}  // namespace plait::export_test
