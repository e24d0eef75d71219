// Exports whose arrays have gaps between their rows.
#include <gmock/gmock.h>

#include "tests/export/c_programs.h"
#include "tests/export/samples.h"
#include "tests/support/random_tensor.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr, testing::ThrowsMessage;

class RowPitch : public CPrograms {};

Function blur() {
  const auto body = [](const Tensor& image) {
    const Tensor wide = pad(image, {{1, 1}, {0, 0}, {0, 0}}, PadMode::edge).astype(i32);
    return ((wide[Slice(2)] + wide[Slice(none, -2)]) >> 1).astype(u8);
  };
  return trace(body, {{u8, {"height", "width", 3}, cpu, "image"}});
}

TEST_F(RowPitch, EveryKindOfKernelSkipsTheGaps) {
  const auto body = [](const Tensor& x, const Tensor& w) {
    Tensor changed = x;
    changed.set({Slice(), 0}, 7);
    return Tensors{matmul(x, w), x.sum(0), cumsum(x, 1), changed, x.t(), x, x.max()};
  };
  const Function function = trace(body, {{f32, {"rows", "depth"}}, {f32, {"depth", 40}}});
  constexpr size_t kResults = 7;
  function.export_to(
      root(), "sample",
      {.shared_library = false, .row_pitch = arrays_with_rows(function, {2, 1, 2, 2, 2, 2, 0})});
  expect_workspace_never_shrinks(function, "sample");
  build_caller(function, "sample", kResults, false, 8);
  for (const auto& [rows, depth, gap] : {std::tuple(1, 1, 0), {3, 5, 1}, {70, 33, 0}, {300, 500, 13}}) {
    const Tensors arguments = {random_tensor({rows, depth}, f32, 0, Elements::few),
                               random_tensor({depth, 40}, f32, 1, Elements::few)};
    const Tensors expected = function(arguments);
    const Reply reply =
        call(function, arguments, {{"rows", rows}, {"depth", depth}}, expected, {.threads = 3, .gap = gap});
    EXPECT_EQ(reply.status, 0);
    expect_same_bits(reply.outputs, expected);
    expect_same_bits(reply.inputs, arguments);
  }
}

TEST_F(RowPitch, ACallChecksItsPitches) {
  blur().export_to(root(), "blur", {.shared_library = false, .row_pitch = {"out0", "image"}});
  EXPECT_THAT(text_of("blur.h"), HasSubstr("u8[height, width, 3], whose rows start image_pitch bytes apart"));
  trace([](const Tensor& x) { return x + 1; }, {{f32, {2, 2}}})
      .export_to(root(), "next", {.shared_library = false, .row_pitch = {"out0"}});
  build(R"(
#include "blur.h"
#include "next.h"
static uint8_t image[3][8] = {{10}, {20}, {40}}, out[3][7];
int main(void) {
  float x[4] = {0, 1, 2, 3}, y[5] = {0};
  CHECK(blur_workspace_bytes(3, 2) == 0);
  CHECK(blur(*image, *out, 3, 2, 5, 7, NULL, NULL) == PLAIT_ERROR_SIZE);
  CHECK(blur(*image, *out, 3, 2, 8, -7, NULL, NULL) == PLAIT_ERROR_SIZE);
  CHECK(blur(*image, *out, 3, 2, INT64_MAX, 7, NULL, NULL) == PLAIT_ERROR_SIZE);
  CHECK(blur(*image, *image + 21, 3, 2, 8, 7, NULL, NULL) == PLAIT_ERROR_OVERLAP);
  CHECK(out[0][0] == 0);
  CHECK(blur(NULL, NULL, 3, 0, 8, 7, NULL, NULL) == PLAIT_OK);
  CHECK(blur(*image, *out, 3, 2, 8, 7, NULL, NULL) == PLAIT_OK);
  CHECK(out[0][0] == 15 && out[1][0] == 25 && out[2][0] == 30);
  CHECK(next(x, y, 10, NULL, NULL) == PLAIT_ERROR_SIZE);
  CHECK(next(x, y, 12, NULL, NULL) == PLAIT_OK);
  CHECK(y[1] == 2 && y[2] == 0 && y[3] == 3);
}
)",
        "libblur.a libnext.a -lm");
  const Outcome outcome = run();
  EXPECT_EQ(outcome.status, 0) << outcome.output;
}

TEST_F(RowPitch, OnlyAnArrayWithRowsHasOne) {
  EXPECT_THAT([&] { blur().export_to(root(), "blur", {.row_pitch = {"picture"}}); },
              ThrowsMessage<Error>(HasSubstr("row_pitch names 'picture', and the arrays are image, out0")));
  const Function total = trace([](const Tensor& x) { return x.sum(); }, {{f32, {2, 2}}});
  EXPECT_THAT([&] { total.export_to(root(), "total", {.row_pitch = {"out0"}}); },
              ThrowsMessage<Error>(HasSubstr("out0 has rank 0")));
}

}  // namespace
}  // namespace plait::export_test
