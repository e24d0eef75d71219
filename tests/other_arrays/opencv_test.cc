#include <plait/opencv.h>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

cv::Mat noise(int rows, int columns, int type) {
  cv::Mat image(rows, columns, type);
  cv::RNG(1).fill(image, cv::RNG::UNIFORM, 0, 100);
  return image;
}

bool are_same(const cv::Mat& a, const cv::Mat& b) {
  return a.type() == b.type() && a.size == b.size && cv::norm(a, b, cv::NORM_INF) == 0;
}

TEST(OpenCv, PixelsAreRowsColumnsAndChannels) {
  cv::Mat image = noise(40, 50, CV_8UC3);
  const cv::Mat region = image(cv::Rect(7, 3, 20, 10));
  const Tensor shared = borrow(region), own = from_opencv(region);
  EXPECT_EQ(shared.shape(), (Shape{10, 20, 3}));
  EXPECT_EQ(shared.strides(), (Strides{150, 3, 1}));
  EXPECT_EQ((shared[{2, 5, 1}].item<int>()), (image.at<cv::Vec3b>(5, 12)[1]));
  EXPECT_TRUE(equal(own, shared));
  EXPECT_FALSE(own.shares_storage_with(shared));
  EXPECT_EQ(borrow(noise(4, 5, CV_32F)).shape(), (Shape{4, 5}));
  EXPECT_EQ(from_opencv(cv::Mat()).numel(), 0);
  EXPECT_EQ(borrow(cv::Mat(std::vector{2, 3, 4}, CV_16SC2)).shape(), (Shape{2, 3, 4, 2}));
}

TEST(OpenCv, AViewKeepsThePixelsAlive) {
  cv::Mat image = noise(40, 50, CV_32FC1);
  const cv::Mat expected = image.clone();
  const Tensor x = borrow(image);
  EXPECT_EQ(image.u->refcount, 2);
  image.release();
  EXPECT_TRUE(are_same(to_opencv(x), expected));
}

TEST(OpenCv, EveryDepthGoesBothWays) {
  for (const int depth : {CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_16F, CV_32F, CV_64F}) {
    for (const int channels : {1, 4}) {
      cv::Mat image, doubled, found;
      noise(6, 7, CV_8UC(channels)).convertTo(image, depth);
      image.convertTo(doubled, CV_64F);
      to_opencv(from_opencv(image) + 1).convertTo(found, CV_64F);
      EXPECT_TRUE(are_same(found, doubled + cv::Scalar::all(1))) << depth;
    }
  }
}

TEST(OpenCv, ARegionIsWrittenInPlace) {
  cv::Mat image = noise(200, 100, CV_8UC3), expected = image.clone();
  const cv::Rect region(10, 20, 50, 150);
  cv::flip(image(region), expected(region), 0);
  copy_to(borrow(image(region)).flip(0), image(region));
  EXPECT_TRUE(are_same(image, expected));

  const cv::Mat gray = cv::Mat::zeros(2, 3, CV_32F);
  copy_to(counting({2, 3, 1}), gray);
  EXPECT_EQ(gray.at<float>(1, 2), 5);
}

TEST(OpenCv, WhatIsNoImageIsRefused) {
  const cv::Mat image = noise(2, 3, CV_8UC3);
  EXPECT_REFUSED(ShapeError, "the shape of the destination, [2, 3, 3]",
                 copy_to(counting({3, 2, 3}, u8), image));
  EXPECT_REFUSED(DTypeError, "are not u8", copy_to(counting({2, 3, 3}), image));
  EXPECT_REFUSED(Error, "would be lost",
                 grad([](const Tensor& x) { return from_opencv(to_opencv(x)).sum(); }, ones({2, 2})));
  EXPECT_REFUSED(DTypeError, "no depth for i64", to_opencv(counting({2, 3}, i64)));
  EXPECT_REFUSED(ShapeError, "and not [6]", to_opencv(counting({6})));
  EXPECT_REFUSED(ShapeError, "channels", to_opencv(counting({3, 2, 600})));
}

}  // namespace
}  // namespace plait
