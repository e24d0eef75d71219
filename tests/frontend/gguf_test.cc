#include <random>

#include "ir/literal.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/files.h"
#include "tests/support/gguf_writer.h"

namespace plait {
namespace {

using gguf::raw, gguf::TensorType, gguf::ValueType;

class Gguf : public FileTest {
 protected:
  Gguf() : FileTest("x.gguf") {}
};

struct BlockLayout {
  TensorType type;
  int64_t elements;
  int64_t bytes;
};
constexpr std::array<BlockLayout, 8> kBlockLayouts = {{{TensorType::q4_0, 32, 18},
                                                       {TensorType::q4_1, 32, 20},
                                                       {TensorType::q5_0, 32, 22},
                                                       {TensorType::q5_1, 32, 24},
                                                       {TensorType::q8_0, 32, 34},
                                                       {TensorType::q4_k, 256, 144},
                                                       {TensorType::q5_k, 256, 176},
                                                       {TensorType::q6_k, 256, 210}}};

// Element i of a block, one at a time.
float element_of_block(TensorType type, const uint8_t* block, int i) {
  const auto half = [&](int at) {
    return static_cast<float>(ir::Literal{ir::DType::f16, block[at] + 256U * block[at + 1]}.to_double());
  };
  const auto field = [&](int at, int shift, int bits) { return block[at] >> shift & ((1 << bits) - 1); };
  const auto nibble = [&](int at) { return field(at + i % 16, i / 16 * 4, 4); };
  const auto five_bits = [&](int at) { return nibble(at + 4) + 16 * field(at + i / 8, i % 8, 1); };
  const auto times = [](float scale, int code) { return scale * static_cast<float>(code); };
  const int group = i / 32;
  const auto six_bits = [&](int at, int shift) {
    return group < 4 ? field(at + group, 0, 6)
                     : field(8 + group, shift, 4) + 16 * field(at + group - 4, 6, 2);
  };
  const auto long_nibble = [&](int at) { return field(at + i / 64 * 32 + i % 32, group % 2 * 4, 4); };
  const auto with_offset = [&](int code) {
    return times(times(half(0), six_bits(4, 0)), code) - times(half(2), six_bits(8, 4));
  };
  switch (type) {
    case TensorType::q4_0:
      return times(half(0), nibble(2) - 8);
    case TensorType::q4_1:
      return times(half(0), nibble(4)) + half(2);
    case TensorType::q5_0:
      return times(half(0), five_bits(2) - 16);
    case TensorType::q5_1:
      return times(half(0), five_bits(4)) + half(2);
    case TensorType::q8_0:
      return times(half(0), static_cast<int8_t>(block[2 + i]));
    case TensorType::q4_k:
      return with_offset(long_nibble(16));
    case TensorType::q5_k:
      return with_offset(long_nibble(48) + 16 * field(16 + i % 32, group, 1));
    default:
      return times(times(half(208), static_cast<int8_t>(block[192 + i / 16])),
                   field(i / 128 * 64 + i % 64, i / 64 % 2 * 4, 4) +
                       16 * field(128 + i / 128 * 32 + i % 32, group % 4 * 2, 2) - 32);
  }
}

// Random, but every second byte is the top of a finite f16.
std::string random_blocks(const BlockLayout& layout, int64_t elements) {
  std::mt19937 random(1);
  std::string bytes(elements / layout.elements * layout.bytes, '\0');
  for (size_t at = 0; at < bytes.size(); ++at) {
    const auto byte = static_cast<uint8_t>(random());
    bytes[at] = static_cast<char>(at % 2 == 1 && (byte & 0x7c) == 0x7c ? byte ^ 0x40 : byte);
  }
  return bytes;
}

Values unpacked(const BlockLayout& layout, const std::string& bytes) {
  Values values;
  for (size_t at = 0; at < bytes.size(); at += layout.bytes) {
    for (int i = 0; i < layout.elements; ++i)
      values.push_back(element_of_block(layout.type, reinterpret_cast<const uint8_t*>(&bytes[at]), i));
  }
  return values;
}

TEST_F(Gguf, ReadsPlainTensorsWithTheirShapesReversed) {
  const std::vector<std::pair<DType, TensorType>> types = {
      {f32, TensorType::f32}, {f16, TensorType::f16}, {bf16, TensorType::bf16}, {f64, TensorType::f64},
      {i8, TensorType::i8},   {i16, TensorType::i16}, {i32, TensorType::i32},   {i64, TensorType::i64}};
  // With an alignment of 1, most elements are not aligned.
  for (const uint32_t alignment : {1, 64}) {
    gguf::Writer writer(alignment);
    writer.value("general.alignment", ValueType::u32, raw(alignment));
    NamedTensors expected = {{"scalar", tensor(int8_t{7})}, {"empty", zeros({0, 32}, f32)}};
    writer.tensor("scalar", {}, TensorType::i8, "\7").tensor("empty", {0, 32}, TensorType::q4_0, "");
    for (const auto& [dtype, type] : types) {
      const std::vector<std::byte> bytes = counting({2, 3}, dtype).to_bytes();
      const std::string name = testing::PrintToString(dtype);
      writer.tensor(name, {2, 3}, type, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      expected[name] = counting({2, 3}, dtype);
    }
    write(writer.finish());
    for (const Loading loading : {Loading::read, Loading::map})
      expect_same(load_gguf(path(), loading), expected);
  }
}

TEST_F(Gguf, UnpacksEveryBlockFormatExactly) {
  for (const BlockLayout& layout : kBlockLayouts) {
    const std::string bytes = random_blocks(layout, 2 * 3 * 512);
    write(gguf::Writer().tensor("w", {2, 3, 512}, layout.type, bytes).finish());
    for (const Loading loading : {Loading::read, Loading::map}) {
      const Tensor w = load_gguf(path(), loading).at("w");
      EXPECT_EQ(w.dtype(), f32);
      EXPECT_TRUE(holds(w, {2, 3, 512}, unpacked(layout, bytes))) << static_cast<int>(layout.type);
    }
  }
}

// The scales are small results that keep much memory alive, which would otherwise be a reason to store them.
TEST_F(Gguf, LoadingComputesNothing) {
  constexpr uint64_t kTensors = 11, kBytesEach = 4096 * 4096 / 32 * 18;
  std::string header = "GGUF" + raw(uint32_t{3}, kTensors, uint64_t{0});
  for (uint64_t each = 0; each < kTensors; ++each)
    header += gguf::tensor_info(std::to_string(each), {4096, 4096}, TensorType::q4_0, each * kBytesEach);
  std::filesystem::resize_file(write(header), header.size() + 32 + kTensors * kBytesEach);
  EXPECT_EQ(cost_of([&] { load_gguf(path()); }).kernels_launched, 0);
  EXPECT_EQ(cost_of([&] { load_gguf(path(), Loading::map); }).bytes_allocated, 0);
}

// The first is the simplest format with packed codes, and the second has the longest formula.
TEST_F(Gguf, StaysPackedInProductsAndLookUps) {
  constexpr int64_t kRows = 1024, kColumns = 512;
  for (const BlockLayout& layout : {kBlockLayouts[0], kBlockLayouts[6]}) {
    const std::string bytes = random_blocks(layout, kRows * kColumns);
    const Values values = unpacked(layout, bytes);
    const Tensor w =
        load_gguf(write(gguf::Writer().tensor("w", {kRows, kColumns}, layout.type, bytes).finish())).at("w");
    Values column;
    for (int64_t row = 0; row < kRows; ++row) column.push_back(values[row * kColumns + 70]);
    const Values row(values.begin() + 9 * kColumns, values.begin() + 10 * kColumns);
    const Tensor x = one_hot(tensor({70}), kColumns, f32).eval(), index = tensor({9});
    const auto use = [&](const Tensor& input, const Tensor& at) {
      return Tensors{linear(input, w), take(w, at)};
    };
    const auto expect_results = [&](const auto& compute) {
      Tensors results;
      // Less than the codes alone would take, if each had a byte.
      EXPECT_LT(cost_of([&] { eval(results = compute()); }).bytes_allocated, kRows * kColumns);
      EXPECT_TRUE(allclose(results[0][0], vector_of(column), 1e-3, 1));
      EXPECT_TRUE(holds(results[1], row));
    };
    for (int turn = 0; turn < 12; ++turn) expect_results([&] { return use(x, index); });
    expect_results([&] { return trace(use, {{f32, {1, kColumns}}, {i32, {1}}})(x, index); });
    EXPECT_FALSE(w.is_evaluated());
  }
}

TEST_F(Gguf, ReadsMetadataOfEveryType) {
  const std::string nested = raw(ValueType::array, uint64_t{2}, ValueType::string, uint64_t{1}) +
                             gguf::text(std::string(100'000, 'x')) + raw(ValueType::i8, uint64_t{0});
  write(gguf::Writer()
            .value("u8", ValueType::u8, "\xff")
            .value("i8", ValueType::i8, "\xff")
            .value("u16", ValueType::u16, "\xff\xff")
            .value("i16", ValueType::i16, "\xfe\xff")
            .value("u32", ValueType::u32, raw(UINT32_MAX))
            .value("i32", ValueType::i32, raw(-3))
            .value("u64", ValueType::u64, raw(uint64_t{5}))
            .value("i64", ValueType::i64, raw(INT64_MIN))
            .value("nested", ValueType::array, nested)
            .value("huge", ValueType::u64, raw(UINT64_MAX))
            .value("f32", ValueType::f32, raw(0.1F))
            .value("f64", ValueType::f64, raw(0.1))
            .value("bool", ValueType::boolean, "\1")
            .value("", ValueType::string, gguf::text("\xff"))
            .finish());
  const GgufMetadata metadata = load_gguf_metadata(path());
  EXPECT_EQ(metadata.size(), 14);
  const std::map<std::string, int64_t> integers = {{"u8", 255},         {"i8", -1},        {"u16", 65535},
                                                   {"i16", -2},         {"i32", -3},       {"u64", 5},
                                                   {"u32", UINT32_MAX}, {"i64", INT64_MIN}};
  for (const auto& [key, value] : integers)
    EXPECT_EQ(std::get<int64_t>(metadata.at(key).value), value) << key;
  EXPECT_EQ(std::get<uint64_t>(metadata.at("huge").value), UINT64_MAX);
  EXPECT_EQ(std::get<double>(metadata.at("f32").value), 0.1F);
  EXPECT_EQ(std::get<double>(metadata.at("f64").value), 0.1);
  EXPECT_TRUE(std::get<bool>(metadata.at("bool").value));
  EXPECT_EQ(std::get<std::string>(metadata.at("").value), "\xff");
  using List = std::vector<GgufValue>;
  const List& outer = std::get<List>(metadata.at("nested").value);
  EXPECT_EQ(std::get<std::string>(std::get<List>(outer.at(0).value).at(0).value), std::string(100'000, 'x'));
  EXPECT_TRUE(std::get<List>(outer.at(1).value).empty());
}

TEST_F(Gguf, NamesATensorThatItCannotReadAndReadsTheOthers) {
  write(gguf::Writer()
            .tensor("b", {256}, TensorType::q2_k, std::string(84, '\0'))
            .tensor("a", {1}, TensorType::i8, "\7")
            .finish());
  EXPECT_REFUSED(FileError, "the tensor 'b': its type is Q2_K", load_gguf(path()));
  EXPECT_REFUSED(FileError, "if you pass their names: 'a'", load_gguf(path()));
  EXPECT_TRUE(holds(load_gguf(path(), {"a"}).at("a"), {7}));
  EXPECT_REFUSED(FileError, "it has no tensor 'c'", load_gguf(path(), {"c"}));
  EXPECT_TRUE(load_gguf_metadata(path()).empty());
}

TEST_F(Gguf, RefusesAFileCutAnywhere) {
  const std::string whole =
      gguf::Writer()
          .value("a", ValueType::array, raw(ValueType::string, uint64_t{1}) + gguf::text("b"))
          .tensor("c", {32}, TensorType::q4_0, std::string(18, '\0'))
          .finish();
  for (size_t size = 4; size < whole.size(); ++size)
    EXPECT_REFUSED(FileError, "it is truncated", load_gguf(write(whole.substr(0, size))));
}

TEST_F(Gguf, RefusesBadFilesByCause) {
  const auto start = [](uint64_t tensors, uint64_t values) {
    return "GGUF" + raw(uint32_t{3}, tensors, values);
  };
  const auto with_value = [](ValueType type, const std::string& bytes, const char* key = "k") {
    return gguf::Writer().value(key, type, bytes).finish();
  };
  const auto with_tensor = [&](const std::vector<int64_t>& shape, TensorType type, uint64_t offset = 0) {
    return start(1, 0) + gguf::tensor_info("t", shape, type, offset) + std::string(100, '\0');
  };
  const auto with_two = [&](const char* second) {
    return start(2, 0) + gguf::tensor_info("t", {1}, TensorType::f32, 0) +
           gguf::tensor_info(second, {1}, TensorType::f32, 0) + std::string(100, '\0');
  };
  std::string deep;
  for (int level = 0; level < 200; ++level) deep += raw(ValueType::array, uint64_t{1});
  constexpr uint64_t kManyValues = 1 << 24;
  BadFiles files = {
      {"", "it is not a GGUF file"},
      {"tjgg" + raw(3), "a GGML file"},
      {raw(uint64_t{2}) + "{}", "it is a safetensors file, not a GGUF file"},
      {"GGUF" + raw(1), "version 1"},
      {"GGUF" + raw(4), "version 4"},
      {"GGUF" + raw(3 << 24), "big-endian"},
      {start(UINT64_MAX, 0), "tensors is above the limit"},
      {start(0, UINT64_MAX), "the header is above the limit"},
      {with_value(ValueType::string, raw(uint64_t{1} << 40)),
       "the metadata 'k': with a string, the header is above"},
      {with_value(ValueType::array, raw(ValueType::u64, uint64_t{1} << 61)), "the header is above the limit"},
      {with_value(ValueType::array, raw(ValueType::u8, kManyValues) + std::string(kManyValues, '\0')),
       "the count of values is above the limit"},
      {with_value(ValueType::array, deep), "nested more than 128 deep"},
      {with_value(ValueType{13}, "x"), "its type is unknown (number 13)"},
      {with_value(ValueType::boolean, "\2"), "a boolean is 2"},
      {with_value(ValueType::u32, raw(0), "general.alignment"), "not a power of two"},
      {with_value(ValueType::u32, raw(24), "general.alignment"), "not a power of two"},
      {gguf::Writer().value("k", ValueType::u8, "a").value("k", ValueType::u8, "b").finish(), "'k' twice"},
      {with_tensor(std::vector<int64_t>(33, 1), TensorType::f32), "the tensor 't': its rank is above"},
      {with_tensor({-1}, TensorType::f32), "its shape must hold integers from 0"},
      {with_tensor({INT64_MAX, 32}, TensorType::q4_0), "does not fit in 63 bits"},
      {with_tensor({32, 16}, TensorType::q4_0), "rows of 16 elements do not divide into blocks of 32"},
      {with_tensor({}, TensorType::q8_0), "rows of 1 elements"},
      {with_tensor({1}, TensorType{99}), "its type is unknown (number 99)"},
      {with_tensor({1}, TensorType::f32, 4), "no multiple of the alignment"},
      {with_tensor({8}, TensorType::f32, UINT64_MAX - 31), "its offset does not fit"},
      {with_tensor({int64_t{1} << 40}, TensorType::f32), "it is truncated: the tensor 't'"},
      {with_two("t"), "the tensor 't' twice"},
      {with_two("u"), "the tensor 'u' overlaps"}};
  for (const auto& impostor : impostors()) {
    if (!impostor.first.starts_with("GGUF")) files.push_back(impostor);
  }
  for (const auto& bad : files) EXPECT_REFUSED(FileError, bad.second, load_gguf(write(bad.first)));
}

}  // namespace
}  // namespace plait
