#include "examples/models/support/image.h"

#include <stb_image.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "examples/models/support/exif.h"

namespace models {
namespace {

struct Filter {
  double radius;
  double (*weight)(double distance);
};

constexpr Filter kBilinear{1, [](double x) { return std::max(1 - x, 0.0); }};
// Keys's cubic, with a = -1/2.
constexpr Filter kBicubic{2, [](double x) {
                            if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
                            return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
                          }};

// Scales the last axis to `scaled` pixels, and keeps the middle `kept`. As in Pillow, the filter widens when
// shrinking, so that every pixel counts. interpolate would make weights for the discarded pixels too, of
// which a narrow image has millions. The result is rounded to 0 ... 255.
Tensor resample(const Tensor& image, int64_t scaled, int64_t kept, const Filter& filter) {
  const int64_t length = image.size(-1);
  const double step = static_cast<double>(length) / static_cast<double>(scaled);
  const double width = std::max(step, 1.0);
  const auto taps = static_cast<int64_t>(2 * std::ceil(filter.radius * width) + 1);
  const double margin = std::nearbyint(static_cast<double>(scaled - kept) / 2);

  std::vector<int64_t> sources;
  std::vector<double> shares;
  for (int64_t pixel = 0; pixel < kept; ++pixel) {
    const double center = (margin + static_cast<double>(pixel) + 0.5) * step;
    const auto first = std::max<int64_t>(std::llround(center - filter.radius * width), 0);
    for (int64_t source = first; source < first + taps; ++source) {
      const double distance = std::abs(static_cast<double>(source) + 0.5 - center) / width;
      sources.push_back(std::min(source, length - 1));
      shares.push_back(source < length ? filter.weight(distance) : 0);
    }
  }
  Tensor weights = pl::from_vector(std::move(shares), {kept, taps});
  weights = (weights / weights.sum(1, pl::keepdims)).astype(pl::f32);
  const Tensor neighbours = take(image, pl::from_vector(std::move(sources), {kept, taps}), -1);
  return clip(floor((neighbours * weights).sum(-1) + 0.5), 0, 255).eval();
}

Tensor per_channel(const Json& list) {
  std::vector<float> values;
  for (const Json& value : list.elements()) values.push_back(static_cast<float>(value.number()));
  if (values.size() != 3) list.fail("must have 3 numbers");
  return pl::from_vector(std::move(values), {3, 1, 1});
}

// Orientations 5 to 8 are 1 to 4 with rows and columns swapped first.
Tensor upright(Tensor image, int orientation) {
  if (orientation > 4) image = image.t();
  const int mirrors = (orientation - 1) % 4;
  if (mirrors == 1 || mirrors == 2) image = image.flip(2);
  if (mirrors == 2 || mirrors == 3) image = image.flip(1);
  return image;
}

}  // namespace

Tensor read_image(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path.string() + ": cannot open it: " + std::strerror(errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  const std::string_view bytes = contents.view();
  if (bytes.size() > INT_MAX) throw std::runtime_error(path.string() + ": it is larger than 2 GB");
  int width = 0, height = 0;
  uint8_t* pixels = stbi_load_from_memory(reinterpret_cast<const uint8_t*>(bytes.data()),
                                          static_cast<int>(bytes.size()), &width, &height, nullptr, 3);
  if (pixels == nullptr)
    throw std::runtime_error(path.string() + ": it is not a whole JPEG, PNG, BMP, GIF or PNM image");
  const pl::Storage storage =
      pl::Storage::borrow(pixels, size_t{3} * width * height, [pixels] { stbi_image_free(pixels); });
  if (storage.nbytes() == 0) throw std::runtime_error(path.string() + ": the image has no pixels");
  return upright(from_storage(storage, pl::u8, {height, width, 3}).permute({2, 0, 1}),
                 exif_orientation(bytes));
}

Tensor preprocess(const Tensor& image, const Json& settings) {
  const std::vector<Json> shape = settings["input_size"].elements();
  settings["input_size"].require(shape.size() == 3 && shape[0].count() == 3 &&
                                 shape[1].count() == shape[2].count());
  settings["crop_mode"].require(settings["crop_mode"].text_or("center") == "center");
  const std::string& mode = settings["interpolation"].text();
  settings["interpolation"].require(mode == "bicubic" || mode == "bilinear");
  const double share_kept = settings["crop_pct"].number();
  settings["crop_pct"].require(share_kept >= 0.1 && share_kept <= 1);

  const int64_t size = shape[1].count(), height = image.size(1), width = image.size(2);
  const auto shorter = static_cast<int64_t>(static_cast<double>(size) / share_kept);
  const auto scaled = [&](int64_t side) { return shorter * side / std::min(height, width); };
  const Filter& filter = mode == "bicubic" ? kBicubic : kBilinear;
  const Tensor narrowed = resample(image, scaled(width), size, filter);
  const Tensor square = resample(narrowed.t(), scaled(height), size, filter).t();
  return (square / 255 - per_channel(settings["mean"])) / per_channel(settings["std"]);
}

}  // namespace models
