#include "examples/models/support/image.h"

#include "examples/models/support/exif.h"
#include "tests/runtime/scratch_folder.h"

namespace models {
namespace {

using Images = pl::runtime::ScratchFolder;

Json settings(const std::string& interpolation, const std::string& share) {
  return Json::parse(R"({"input_size": [3, 4, 4], "mean": [0, 0, 0.5], "std": [1, 1, 0.25], "crop_pct": )" +
                         share + R"(, "interpolation": ")" + interpolation + "\"}",
                     "config.json");
}

TEST_F(Images, AreReadAsThreeChannels) {
  put("color.ppm", "P6 2 1 255\n\1\2\3\4\5\6");
  put("gray.pgm", "P5 1 1 255\n\7");
  put("text.png", "no image");
  EXPECT_EQ(read_image(root() / "color.ppm").to_vector<int>(), std::vector({1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(read_image(root() / "gray.pgm").to_vector<int>(), std::vector({7, 7, 7}));
  EXPECT_THROW(read_image(root() / "text.png"), std::runtime_error);
  EXPECT_THROW(read_image(root() / "missing.png"), std::runtime_error);
}

std::string bytes_of(size_t number, int length, bool is_big_endian = true) {
  std::string bytes;
  for (int i = 0; i < length; ++i)
    bytes += static_cast<char>(number >> 8 * (is_big_endian ? length - 1 - i : i));
  return bytes;
}

// A directory with the image's width, and then its orientation.
std::string exif(int orientation, bool is_big_endian) {
  const auto number = [&](size_t value, int length) { return bytes_of(value, length, is_big_endian); };
  const auto entry = [&](int tag, int value) {
    return number(tag, 2) + number(3, 2) + number(1, 4) + number(value, 2) + number(0, 2);
  };
  return (is_big_endian ? "MM" : "II") + number(42, 2) + number(8, 4) + number(2, 2) + entry(0x100, 3) +
         entry(0x112, orientation) + number(0, 4);
}

// Two rows of gray, 1 2 3 and 4 5 6, not compressed. stb_image reads no checksums, so they are 0.
std::string png(const std::string& exif_data) {
  using namespace std::string_literals;
  const auto chunk = [](const char* type, const std::string& contents) {
    return bytes_of(contents.size(), 4) + type + contents + bytes_of(0, 4);
  };
  return "\x89PNG\r\n\x1a\n" + chunk("IHDR", bytes_of(3, 4) + bytes_of(2, 4) + "\10\0\0\0\0"s) +
         chunk("IDAT", "\x78\1\1\10\0\xf7\xff\0\1\2\3\0\4\5\6\0\0\0\0"s) + chunk("eXIf", exif_data) +
         chunk("IEND", "");
}

// Its segments alone, with another of the same kind and a fill byte before that of EXIF.
std::string jpeg_header(const std::string& exif_data) {
  const auto segment = [](const std::string& contents) {
    return "\xff\xe1" + bytes_of(contents.size() + 2, 2) + contents;
  };
  return "\xff\xd8" + segment("other") + "\xff" + segment("Exif" + bytes_of(0, 2) + exif_data);
}

TEST_F(Images, AreTurnedUpright) {
  const std::vector<std::vector<int>> seen = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                              {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                              {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    for (const bool is_big_endian : {false, true}) {
      put("photo.png", png(exif(orientation, is_big_endian)));
      const Tensor image = read_image(root() / "photo.png");
      EXPECT_EQ(image.size(1), orientation <= 4 ? 2 : 3) << orientation;
      EXPECT_EQ(image[0].to_vector<int>(), seen[orientation - 1]) << orientation;
      EXPECT_EQ(exif_orientation(jpeg_header(exif(orientation, is_big_endian))), orientation);
    }
  }
}

TEST_F(Images, StayAsStoredIfTheirExifDataIsDamaged) {
  EXPECT_EQ(exif_orientation(png(exif(9, true))), 1);
  EXPECT_EQ(exif_orientation(png(exif(6, true).replace(4, 4, "\xff\xff\xff\xff"))), 1);
  const std::string whole = jpeg_header(exif(6, false));
  for (size_t length = 0; length < whole.size() - 6; ++length)  // the last 6 bytes follow the orientation
    EXPECT_EQ(exif_orientation(whole.substr(0, length)), 1) << length;
}

// A symmetric filter keeps a ramp, so away from the edges each pixel is the ramp's value at its centre.
TEST_F(Images, AreScaledCroppedAndStandardized) {
  const Tensor ramp = 2 * pl::arange(24) + 8 * pl::arange(16).unsqueeze(1);
  const Tensor image = ramp.astype(pl::u8).expand({3, 16, 24}).eval();
  for (const char* interpolation : {"bicubic", "bilinear"}) {
    const std::vector<float> input = preprocess(image, settings(interpolation, "0.5")).to_vector<float>();
    ASSERT_EQ(input.size(), 48);
    for (int i = 0; i < 48; ++i) {
      const double x = 8.5 + 2 * (i % 4), y = 4.5 + 2 * ((i >> 2) % 4), level = (2 * x + 8 * y) / 255;
      EXPECT_NEAR(input[i], i < 32 ? level : (level - 0.5) / 0.25, 1e-6) << i;
    }
  }
}

TEST_F(Images, AreAveragedWhenShrunk) {
  const Tensor stripes = (pl::arange(24) % 2 * 200).astype(pl::u8).expand({3, 24, 24}).eval();
  const Tensor input = preprocess(stripes, settings("bicubic", "0.5"));
  EXPECT_LE(abs(input[0] * 255 - 100).max().item<double>(), 3);
}

}  // namespace
}  // namespace models
