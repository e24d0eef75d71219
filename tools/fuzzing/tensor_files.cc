// libFuzzer's target for the parsers of tensor files; PLAIT_FUZZ_FORMAT names one of the check_ functions.
// Any bytes are either refused, or give a header that lies inside them, and that is read back unchanged
// if plait writes the format too.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>

#include "frontend/io/formats/gguf_header.h"
#include "frontend/io/formats/npy_header.h"
#include "frontend/io/formats/refusal.h"
#include "frontend/io/formats/safetensors_header.h"
#include "frontend/io/formats/shard_index.h"
#include "frontend/io/formats/zip_archive.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

using ir::check;

// The text, and then zeros that take no memory.
class TextSource : public Source {
 public:
  explicit TextSource(std::string_view text, uint64_t zeros = 0) : Source(text.size() + zeros), rest_(text) {}

 private:
  void fetch(std::span<std::byte> destination) override {
    const size_t count = rest_.copy(reinterpret_cast<char*>(destination.data()), destination.size());
    rest_.remove_prefix(count);
    std::ranges::fill(destination.subspan(count), std::byte{0});
  }

  std::string_view rest_;
};

bool operator==(const ArrayType& a, const ArrayType& b) { return a.dtype == b.dtype && a.shape == b.shape; }

// What is written must not be refused.
template <class Read>
auto read_back(Read read, const std::string& text, uint64_t data_bytes) {
  try {
    TextSource input(text, data_bytes);
    return read(input);
  } catch (const Refusal& refusal) {
    ir::fail(refusal.what());
  }
}

void check_array(Source& input) {
  const ArrayType type = read_npy_header(input).type;
  check(type.byte_count() <= input.remaining(), "the elements lie inside the file");
  check(read_back(read_npy_header, encode_npy_header(type), type.byte_count()).type == type,
        "the type is kept");
}

[[maybe_unused]] void check_npy(std::string_view bytes) {
  TextSource input(bytes);
  check_array(input);
}

[[maybe_unused]] void check_npz(std::string_view bytes) {
  static const int descriptor = ::memfd_create("npz", 0);
  check(::ftruncate(descriptor, 0) == 0 &&
            ::pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
        "the file is written");
  TextSource input(bytes);
  const ZipReader archive(descriptor, input);
  uint64_t inflated = 0;
  for (const auto& [name, member] : archive.members()) {
    archive.read(member, [&](Source& source) {
      inflated += source.remaining();
      check(inflated <= 2000 * bytes.size(), "what may be allocated is bounded by the file's size");
      check_array(source);
    });
  }
}

[[maybe_unused]] void check_safetensors(std::string_view bytes) {
  TextSource input(bytes);
  const SafetensorsHeader header = read_safetensors_header(input);
  for (const SafetensorsEntry& entry : header.entries) {
    check(entry.begin <= entry.end && entry.end <= input.remaining(), "a tensor lies inside the file");
    if (!entry.foreign_dtype.empty()) return;
    check(entry.type.byte_count() == entry.end - entry.begin, "a tensor fills its place");
  }
  const SafetensorsHeader again =
      read_back(read_safetensors_header, encode_safetensors_header(header), input.remaining());
  const auto same = [](const SafetensorsEntry& a, const SafetensorsEntry& b) {
    return a.name == b.name && a.type == b.type && a.begin == b.begin;
  };
  check(again.metadata == header.metadata && std::ranges::equal(again.entries, header.entries, same),
        "the header is kept");
}

[[maybe_unused]] void check_shard_index(std::string_view bytes) {
  TextSource input(bytes);
  const ShardIndex index = read_shard_index(input);
  for (const auto& [name, shard] : index) {
    const std::string path = (std::filesystem::path("/folder") / shard.c_str()).lexically_normal();
    check(path.starts_with("/folder/"), "a shard lies inside the folder");
  }
  check(read_back(read_shard_index, encode_shard_index(index, 0), 0) == index, "the index is kept");
}

[[maybe_unused]] void check_gguf(std::string_view bytes) {
  TextSource input(bytes);
  uint64_t covered = 0;
  for (const GgufEntry& entry : read_gguf_header(input).entries) {
    check(covered <= entry.begin && entry.begin <= entry.end && entry.end <= bytes.size(),
          "a tensor lies inside the file, after the one before it");
    covered = entry.end;
    if (!entry.foreign_type.empty()) continue;
    const uint64_t blocks = (entry.end - entry.begin) / entry.block_bytes;
    check(blocks * entry.block_bytes == entry.end - entry.begin &&
              blocks * entry.block_elements * ir::byte_size(entry.type.dtype) == entry.type.byte_count(),
          "a tensor's blocks fill its place, and hold its elements");
    check(entry.block_elements == 1 || entry.type.shape.back() % entry.block_elements == 0,
          "no block spans two rows");
  }
}

}  // namespace
}  // namespace plait::detail

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    plait::detail::PLAIT_FUZZ_FORMAT({reinterpret_cast<const char*>(data), size});
  } catch (const plait::detail::Refusal&) {
    return 0;
  }
  return 0;
}
