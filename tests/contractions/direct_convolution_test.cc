// The convolution that stages its image once, at the edges of its tiles and on every kind of vectors.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::HasSubstr;

class DirectConvolution : public testing::TestWithParam<Vectors> {
 protected:
  // Whole numbers sum exactly. The padding is of zeros, although the operand adds 1.
  static void check(const Shape& image, const Shape& filters, const ConvOptions& options) {
    const Tensor x = random_tensor(image, f32, 0, Elements::few),
                 w = random_tensor(filters, f32, 1, Elements::few);
    const Tensor result = conv2d(x + 1, w, options);
    EXPECT_THAT(explain({result}), HasSubstr("a direct convolution"));
    EXPECT_EQ(result.to_vector<float>(), plain_convolution(x, w, options, result.shape()));
  }

 private:
  static std::vector<float> plain_convolution(const Tensor& x, const Tensor& w, const ConvOptions& options,
                                              const Shape& shape) {
    const std::vector<float> pixels = x.to_vector<float>(), weights = w.to_vector<float>();
    const int64_t stride = options.stride[0], dilation = options.dilation[0];
    const int64_t padding = ((shape[2] - 1) * stride + (w.size(2) - 1) * dilation + 2 - x.size(2)) / 2;
    std::vector<float> sums;
    for (int64_t result = 0; result < shape[1] * shape[2] * shape[3]; ++result) {
      const int64_t filter = result / (shape[2] * shape[3]),
                    first = filter / (shape[1] / options.groups) * w.size(1);
      const int64_t terms = w.numel() / w.size(0);
      float sum = 0;
      for (int64_t term = 0; term < terms; ++term) {
        const int64_t row =
            result / shape[3] % shape[2] * stride + term / w.size(3) % w.size(2) * dilation - padding;
        const int64_t column = result % shape[3] * stride + term % w.size(3) * dilation - padding;
        const int64_t channel = first + term / (w.size(2) * w.size(3));
        if (row >= 0 && row < x.size(2) && column >= 0 && column < x.size(3))
          sum +=
              (pixels[(channel * x.size(2) + row) * x.size(3) + column] + 1) * weights[filter * terms + term];
      }
      sums.push_back(sum);
    }
    return sums;
  }

  OnMachine machine_{{GetParam()}};
};

TEST_P(DirectConvolution, IsRightAcrossBlocksOfChannelsAndOfPixels) {
  check({1, 35, 11, 271}, {13, 35, 3, 3}, {.padding = 1});
}

// Each row would leave lanes empty on any machine.
TEST_P(DirectConvolution, RunsOnThroughShortRows) {
  const Shape image = {1, 35, 37, 17}, filters = {13, 35, 3, 3};
  EXPECT_THAT(explain(conv2d(random_tensor(image), random_tensor(filters), {.padding = 1})),
              HasSubstr("through whole rows"));
  check(image, filters, {.padding = 1});
  check({1, 8, 67, 35}, {24, 8, 3, 3}, {.stride = 2});
}

TEST_P(DirectConvolution, TakesAnImageThatIsTheSameInEachChannel) {
  const Tensor plane = random_tensor({37, 17}, f32, 0, Elements::few),
               w = random_tensor({13, 8, 3, 3}, f32, 1, Elements::few);
  const Tensor image = plane.expand({1, 8, 37, 17});
  EXPECT_TRUE(equal(conv2d(image, w, {.padding = 1}), conv2d(copy(image).eval(), w, {.padding = 1})));
}

TEST_P(DirectConvolution, ComputesTheGradientByTheInput) {
  const Tensor response = random_tensor({1, 8, 20, 32}), weight = random_tensor({8, 8, 3, 3});
  EXPECT_THAT(explain(conv_transpose2d(response, weight, {.padding = 1})), HasSubstr("a direct convolution"));
}

// The last position of the second phase lies past the image, which ends at an inaccessible page.
TEST_P(DirectConvolution, AStrideDividesTheImageIntoPhases) {
  check({1, 3, 21, 65}, {7, 3, 3, 3}, {.stride = 2});
}

TEST_P(DirectConvolution, TakesDilatedAndDepthwiseFilters) {
  check({1, 40, 13, 14}, {40, 1, 3, 3}, {.padding = 2, .dilation = 2, .groups = 40});
}

INSTANTIATE_TEST_SUITE_P(, DirectConvolution, testing::ValuesIn(kAllVectors));

}  // namespace
}  // namespace plait
