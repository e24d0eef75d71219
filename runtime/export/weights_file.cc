#include "runtime/export/weights_file.h"

#include <array>
#include <utility>

#include <absl/strings/str_cat.h>

#include "runner/checksum.h"
#include "runner/export/weights.h"

namespace plait::runtime {
namespace {

// The only key of the metadata. Its value is the checksum, in hexadecimal.
constexpr const char* kChecksumKey = "plait.xxh64";

static_assert(kPlaitChecksumDigits == 2 * sizeof(uint64_t));
static_assert(ir::kBufferAlignment % kPlaitChecksumLine == 0);

uint64_t full_checksum(const ConstantPool& constants) {
  PlaitChecksum checksum{};
  plait_start_checksum(&checksum);
  constants.for_each_block([&](std::span<const std::byte> block) {
    plait_add_to_checksum(&checksum, block.data(), block.size());
  });
  return plait_finish_checksum(&checksum);
}

uint64_t sample_checksum(const ConstantPool& constants) {
  PlaitChecksum checksum{};
  plait_start_checksum(&checksum);
  std::array<std::byte, kPlaitChecksumLine> line{};
  for (int sample = 0; sample < kPlaitSampledLines && constants.bytes() != 0; ++sample) {
    constants.copy(plait_sample_offset(constants.bytes(), sample), line);
    plait_add_to_checksum(&checksum, line.data(), line.size());
  }
  return plait_finish_checksum(&checksum);
}

}  // namespace

codegen::exporting::WeightsFile describe_weights(const ConstantPool& constants, const HeaderEncoder& encode) {
  const uint64_t checksum = full_checksum(constants);
  const std::string digits = absl::StrCat(absl::Hex(checksum, absl::kZeroPad16));
  std::string header = encode(constants, {{kChecksumKey, digits}});
  const uint64_t digits_offset = header.find(digits);
  return {std::move(header), digits_offset, constants.bytes(), checksum, sample_checksum(constants)};
}

bool is_weights_file(std::string_view contents) {
  const std::string start = absl::StrCat(R"({"__metadata__":{")", kChecksumKey, R"(":)");
  return contents.size() > sizeof(uint64_t) && contents.substr(sizeof(uint64_t)).starts_with(start);
}

}  // namespace plait::runtime
