#include "frontend/io/formats/gguf_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>
#include <string_view>
#include <utility>

#include "frontend/io/formats/refusal.h"

namespace plait::detail {
namespace {

// Arrays are read and destroyed by recursion.
constexpr int kDeepestArray = 128;
// A value takes one byte of the file at least, and 40 of memory. The largest vocabularies have two million.
constexpr uint64_t kMostMetadataValues = uint64_t{1} << 24;
// A quantized tensor's expression takes some 10 KB. The largest models have a few thousand tensors.
constexpr uint64_t kMostTensors = 100'000;
constexpr uint64_t kDefaultAlignment = 32;

struct PlainType {
  uint32_t number;
  ir::DType dtype;
};
constexpr std::array<PlainType, 8> kPlainTypes = {{{0, ir::DType::f32},
                                                   {1, ir::DType::f16},
                                                   {24, ir::DType::i8},
                                                   {25, ir::DType::i16},
                                                   {26, ir::DType::i32},
                                                   {27, ir::DType::i64},
                                                   {28, ir::DType::f64},
                                                   {30, ir::DType::bf16}}};

struct BlockType {
  uint32_t number;
  BlockFormat format;
  int64_t elements;
  int64_t bytes;
};
constexpr std::array<BlockType, 8> kBlockTypes = {{{2, BlockFormat::q4_0, 32, 18},
                                                   {3, BlockFormat::q4_1, 32, 20},
                                                   {6, BlockFormat::q5_0, 32, 22},
                                                   {7, BlockFormat::q5_1, 32, 24},
                                                   {8, BlockFormat::q8_0, 32, 34},
                                                   {12, BlockFormat::q4_k, 256, 144},
                                                   {13, BlockFormat::q5_k, 256, 176},
                                                   {14, BlockFormat::q6_k, 256, 210}}};

std::string describe_foreign_type(uint32_t number) {
  static const std::map<uint32_t, const char*> kNames = {
      {9, "Q8_1"},     {10, "Q2_K"},  {11, "Q3_K"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"},
      {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},   {23, "IQ4_XS"},
      {29, "IQ1_M"},   {34, "TQ1_0"}, {35, "TQ2_0"},  {39, "MXFP4"}, {40, "NVFP4"},   {41, "Q1_0"}};
  const auto known = kNames.find(number);
  if (known == kNames.end()) return absl::StrCat("its type is unknown (number ", number, ")");
  return absl::StrCat("its type is ", known->second,
                      ", and the quantized types that can be read are Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, "
                      "Q5_K and Q6_K");
}

// The header's length is stated nowhere, and it has a field for every few bytes. So this reads ahead.
class FieldReader {
 public:
  explicit FieldReader(Source& input) : input_(input), size_(input.remaining()) {}

  uint64_t position() const { return position_; }
  uint64_t file_size() const { return size_; }

  // Refuses unless the header has room for so many items of at least that size.
  void require(uint64_t count, uint64_t bytes_each, const char* what) const {
    if (count > (kLongestHeader - position_) / bytes_each)
      refuse("with ", what, ", the header is above the limit of ", kLongestHeader, " bytes");
    if (count * bytes_each > size_ - position_) {
      refuse("it is truncated: ", what, " takes at least ", count * bytes_each, " bytes, and ",
             size_ - position_, " are left");
    }
  }

  // The next bytes, or as many as the file has. The view lasts until the next call.
  std::string_view peek(size_t size) {
    constexpr size_t kReadAhead = size_t{1} << 16;
    if (const size_t held = ahead_.size() - used_; held < size) {
      ahead_ =
          ahead_.substr(std::exchange(used_, 0)) + input_.read_at_most(std::max(size - held, kReadAhead));
    }
    return std::string_view(ahead_).substr(used_, size);
  }

  std::string_view bytes(uint64_t size, const char* what) {
    require(size, 1, what);
    const std::string_view taken = peek(size);
    used_ += size;
    position_ += size;
    return taken;
  }

  template <class T>
  T number(const char* what) {
    T value;
    std::memcpy(&value, bytes(sizeof value, what).data(), sizeof value);
    return value;
  }

  std::string string(const char* what) { return std::string(bytes(number<uint64_t>(what), what)); }

 private:
  Source& input_;
  uint64_t size_;
  uint64_t position_ = 0;
  std::string ahead_;
  size_t used_ = 0;
};

class MetadataReader {
 public:
  explicit MetadataReader(FieldReader& fields) : fields_(fields) {}

  std::map<std::string, GgufDatum> read(uint64_t count) {
    constexpr uint64_t kShortestPair = 13;
    fields_.require(count, kShortestPair, "the metadata");
    count_values(count);
    std::map<std::string, GgufDatum> metadata;
    for (uint64_t pair = 0; pair < count; ++pair) {
      const std::string key = fields_.string("a key");
      GgufDatum datum = concerning("metadata", key, [&] { return value(type(), 0); });
      if (!metadata.emplace(key, std::move(datum)).second)
        refuse("its metadata has the key ", quoted_name(key), " twice");
    }
    return metadata;
  }

 private:
  // In the format's order.
  enum class Type : uint8_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };
  static constexpr std::array<uint64_t, 13> kFewestBytes = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

  void count_values(uint64_t count) {
    values_ += count;
    if (values_ > kMostMetadataValues)
      refuse("the count of values is above the limit of ", kMostMetadataValues);
  }

  Type type() {
    const auto number = fields_.number<uint32_t>("a type");
    if (number >= kFewestBytes.size()) refuse("its type is unknown (number ", number, ")");
    return static_cast<Type>(number);
  }

  template <class T>
  GgufDatum integer() {
    const T number = fields_.number<T>("a number");
    if (std::in_range<int64_t>(number)) return {static_cast<int64_t>(number)};
    return {static_cast<uint64_t>(number)};
  }

  GgufDatum boolean() {
    const int byte = fields_.number<uint8_t>("a boolean");
    if (byte > 1) refuse("a boolean is ", byte, ", not 0 or 1");
    return {byte == 1};
  }

  GgufDatum array(int depth) {
    if (depth == kDeepestArray) refuse("its arrays are nested more than ", kDeepestArray, " deep");
    const Type element = type();
    const auto count = fields_.number<uint64_t>("an array's length");
    fields_.require(count, kFewestBytes.at(static_cast<size_t>(element)), "an array");
    count_values(count);
    std::vector<GgufDatum> elements;
    for (uint64_t index = 0; index < count; ++index) elements.push_back(value(element, depth + 1));
    return {std::move(elements)};
  }

  GgufDatum value(Type type, int depth) {
    switch (type) {
      case Type::u8:
        return integer<uint8_t>();
      case Type::i8:
        return integer<int8_t>();
      case Type::u16:
        return integer<uint16_t>();
      case Type::i16:
        return integer<int16_t>();
      case Type::u32:
        return integer<uint32_t>();
      case Type::i32:
        return integer<int32_t>();
      case Type::u64:
        return integer<uint64_t>();
      case Type::i64:
        return integer<int64_t>();
      case Type::f32:
        return {double{fields_.number<float>("a number")}};
      case Type::f64:
        return {fields_.number<double>("a number")};
      case Type::boolean:
        return boolean();
      case Type::string:
        return {fields_.string("a string")};
      case Type::array:
        break;
    }
    return array(depth);
  }

  FieldReader& fields_;
  uint64_t values_ = 0;
};

void read_signature_and_version(FieldReader& fields) {
  constexpr std::string_view kSignature = "GGUF";
  if (const std::string_view start = fields.peek(kTellingBytes); !start.starts_with(kSignature)) {
    for (const std::string_view older : {"lmgg", "fmgg", "tjgg"}) {
      if (start.starts_with(older)) refuse("it is a GGML file, of the format that came before GGUF");
    }
    refuse_other_format(start, "a GGUF file");
    refuse("it is not a GGUF file");
  }
  fields.bytes(kSignature.size(), "the signature");
  const auto version = fields.number<uint32_t>("the version");
  if (version == 2 || version == 3) return;
  if (const uint32_t swapped = __builtin_bswap32(version); swapped >= 1 && swapped <= 3)
    refuse("it is big-endian, and only little-endian GGUF files can be read");
  refuse("it has version ", version, " of GGUF, and only versions 2 and 3 can be read");
}

uint64_t alignment_of_data(const std::map<std::string, GgufDatum>& metadata) {
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return kDefaultAlignment;
  const auto* alignment = std::get_if<int64_t>(&found->second.value);
  if (alignment == nullptr || !std::in_range<uint32_t>(*alignment) ||
      !std::has_single_bit(static_cast<uint32_t>(*alignment)))
    refuse("its metadata 'general.alignment' is not a power of two below 2^32");
  return *alignment;
}

// The file lists the extents from the innermost outwards.
std::vector<int64_t> read_shape(FieldReader& fields) {
  const auto rank = fields.number<uint32_t>("its rank");
  if (rank > ArrayType::kMaxRank) refuse("its rank is above the limit of ", ArrayType::kMaxRank);
  std::vector<int64_t> shape(rank);
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    *extent = fields.number<int64_t>("its shape");
    if (*extent < 0) refuse("its shape must hold integers from 0 to 2^63 - 1");
  }
  return shape;
}

// Its place is still relative to the start of the data.
GgufEntry read_entry(FieldReader& fields, const std::string& name, uint64_t alignment) {
  GgufEntry entry{.name = name, .type = {.shape = read_shape(fields)}};
  const auto number = fields.number<uint32_t>("its type");
  entry.begin = entry.end = fields.number<uint64_t>("its offset");
  if (!std::in_range<int64_t>(entry.begin)) refuse("its offset does not fit in 63 bits");
  if (entry.begin % alignment != 0)
    refuse("its offset of ", entry.begin, " is no multiple of the alignment, which is ", alignment);

  if (const auto* plain = std::ranges::find(kPlainTypes, number, &PlainType::number);
      plain != kPlainTypes.end()) {
    entry.type.dtype = plain->dtype;
    entry.block_bytes = ir::byte_size(plain->dtype);
  } else if (const auto* blocks = std::ranges::find(kBlockTypes, number, &BlockType::number);
             blocks != kBlockTypes.end()) {
    entry.format = blocks->format;
    entry.block_elements = blocks->elements;
    entry.block_bytes = blocks->bytes;
    const int64_t row = entry.type.shape.empty() ? 1 : entry.type.shape.back();
    if (row % blocks->elements != 0)
      refuse("its rows of ", row, " elements do not divide into blocks of ", blocks->elements);
  } else {
    entry.foreign_type = describe_foreign_type(number);
    return entry;
  }
  const uint64_t elements = entry.type.byte_count() / ir::byte_size(entry.type.dtype);
  entry.end += elements / entry.block_elements * entry.block_bytes;
  return entry;
}

// Makes each place relative to the file. A file whose tensors take no bytes may end before the padding.
void place_entries(std::vector<GgufEntry>& entries, uint64_t data_begin, uint64_t file_size) {
  std::ranges::stable_sort(entries, {},
                           [](const GgufEntry& entry) { return std::pair(entry.begin, entry.end); });
  data_begin = std::min(data_begin, file_size);
  uint64_t covered = 0;
  for (GgufEntry& entry : entries) {
    if (entry.begin < covered) refuse("the tensor ", quoted_name(entry.name), " overlaps the one before it");
    covered = entry.end;
    if (covered > file_size - data_begin) {
      refuse("it is truncated: the tensor ", quoted_name(entry.name), " ends at byte ", covered,
             " of the data, which has ", file_size - data_begin);
    }
    entry.begin += data_begin;
    entry.end += data_begin;
  }
}

}  // namespace

GgufHeader read_gguf_header(Source& input) {
  FieldReader fields(input);
  read_signature_and_version(fields);
  const auto tensor_count = fields.number<uint64_t>("the count of tensors");
  if (tensor_count > kMostTensors)
    refuse("its count of ", tensor_count, " tensors is above the limit of ", kMostTensors);
  GgufHeader header;
  header.metadata = MetadataReader(fields).read(fields.number<uint64_t>("the count of metadata"));
  const uint64_t alignment = alignment_of_data(header.metadata);

  std::set<std::string> names;
  for (uint64_t tensor = 0; tensor < tensor_count; ++tensor) {
    const std::string name = fields.string("a tensor's name");
    if (!names.insert(name).second) refuse("it has the tensor ", quoted_name(name), " twice");
    header.entries.push_back(concerning("tensor", name, [&] { return read_entry(fields, name, alignment); }));
  }
  place_entries(header.entries, (fields.position() + alignment - 1) / alignment * alignment,
                fields.file_size());
  return header;
}

}  // namespace plait::detail
