#include "tests/frontend/files.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr const char* kIndex = "model.safetensors.index.json";

class Safetensors : public FileTest {
 protected:
  Safetensors() : FileTest("x.safetensors") {}

  bool is_mapped() const {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.find(root().filename()) != std::string::npos) return true;
    }
    return false;
  }
};

std::string file(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
         "}";
}

std::string one(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return "{" + entry("a", dtype, shape, offsets) + "}";
}

TEST_F(Safetensors, RoundTripsEveryDTypeAndLayoutWithMetadata) {
  const Metadata metadata = {{"format", "pt"}, {"", "\"\\\0\xf0\x9f\x99\x82"s}};
  for (const NamedTensors& saved : {assortment(), NamedTensors()}) {
    save_safetensors(path(), saved, {.metadata = metadata});
    expect_same(load_safetensors(path()), saved);
    EXPECT_EQ(load_safetensors_metadata(path()), metadata);
  }
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Safetensors, WritesTheBytesOfTheFormatWithEveryElementAligned) {
  save_safetensors(path(), {{"a", vector_of({7}, u8)}, {"b", vector_of({1, 2}, i16)}});
  std::string header = "{" + entry("b", "I16", "[2]", "[0,4]") + "," + entry("a", "U8", "[1]", "[4,5]") + "}";
  header.resize(120, ' ');
  EXPECT_EQ(read(), file(header, "\1\0\2\0\7"s));
}

TEST_F(Safetensors, ReadsOnlyTheNamedTensorsIntoMemoryOfTheirOwn) {
  save_safetensors(path(), {{"a", counting({3})}, {"b", counting({100'000})}});
  const Counters before = counters();
  const Tensor a = load_safetensors(path(), {"a"}).at("a");
  EXPECT_LT((counters() - before).bytes_allocated, 1000);
  EXPECT_FALSE(is_mapped());
  write("");
  EXPECT_TRUE(holds(a, {0, 1, 2}));
}

TEST_F(Safetensors, MapsTheFileForAsLongAsATensorLives) {
  save_safetensors(path(), {{"a", counting({1000})}, {"b", counting({3}, u8)}, {"c", counting({3}, f64)}});
  const Counters before = counters();
  Tensor a = load_safetensors(path(), Loading::map).at("a");
  EXPECT_EQ((counters() - before).bytes_allocated, 0);
  EXPECT_TRUE(is_mapped());
  a = Tensor();
  EXPECT_FALSE(is_mapped());
}

TEST_F(Safetensors, NeverWritesToTheMapping) {
  save_safetensors(path(), {{"a", counting({3})}});
  Tensor a = load_safetensors(path(), Loading::map).at("a");
  a.set(0, 9);
  EXPECT_TRUE(holds(a, {9, 1, 2}));
  EXPECT_TRUE(holds(load_safetensors(path()).at("a"), {0, 1, 2}));
}

TEST_F(Safetensors, SavesOverAFileThatIsMapped) {
  save_safetensors(path(), {{"a", counting({2})}});
  const Tensor old = load_safetensors(path(), Loading::map).at("a");
  save_safetensors(path(), {{"a", old + 1}, {"b", old}});
  EXPECT_TRUE(holds(old, {0, 1}));
  EXPECT_TRUE(holds(load_safetensors(path()).at("a"), {1, 2}));
}

TEST_F(Safetensors, ReadsAnySpellingAtAnyAlignment) {
  const std::string header =
      R"({"flags":{"shape":[2],"extra":[1.5,{}],"data_offsets":[0,2],"dtype":"BOOL"},)" +
      entry("\\u00e4", "U32", "[]", "[2,6]") + "," + entry("none", "F64", "[0,3]", "[2,2]") +
      R"(,"__metadata__":null} )";
  for (int spaces = 0; spaces < 4; ++spaces) {
    const NamedTensors loaded =
        load_safetensors(write(file(std::string(spaces, ' ') + header, "\0\7\1\1\0\0"s)), Loading::map);
    EXPECT_EQ(loaded.at("flags").to_bytes(), std::vector({std::byte{0}, std::byte{1}}));
    EXPECT_EQ(loaded.at("none").shape(), Shape({0, 3}));
    const std::span number = loaded.at("\xc3\xa4").data<uint32_t>();
    ASSERT_EQ(reinterpret_cast<uintptr_t>(number.data()) % 4, 0);
    EXPECT_EQ(number[0], 257);
  }
}

TEST_F(Safetensors, ReadsAHeaderWhoseLengthLooksLikeAnotherFormat) {
  for (const size_t length : {0x0280, 0x4b50}) {  // a pickle, and a zip archive
    std::string header = one("U8", "[]", "[0,1]");
    header.resize(length, ' ');
    EXPECT_TRUE(holds(load_safetensors(write(file(header, "\7"))).at("a"), {7}));
  }
}

TEST_F(Safetensors, NamesATensorThatItCannotReadAndReadsTheOthers) {
  write(file("{" + entry("a", "U8", "[]", "[0,1]") + "," + entry("b", "F8_E8M0", "[1]", "[1,2]") + "}",
             "\7\0"s));
  EXPECT_REFUSED(
      FileError,
      "the tensor 'b': no dtype holds its elements, which are 8-bit floats of another kind ('F8_E8M0')",
      load_safetensors(path()));
  EXPECT_REFUSED(FileError, "if you pass their names: 'a'", load_safetensors(path()));
  EXPECT_TRUE(holds(load_safetensors(path(), {"a"}).at("a"), {7}));
  EXPECT_REFUSED(FileError, "it has no tensor 'c'", load_safetensors(path(), {"a", "c"}));
}

TEST_F(Safetensors, RefusesAFileCutAnywhere) {
  const std::string whole = file(one("U16", "[2]", "[0,4]"), "abcd");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_REFUSED(FileError, "x.safetensors: it is truncated",
                   load_safetensors(write(whole.substr(0, size))));
}

TEST_F(Safetensors, RefusesBadHeaders) {
  std::string deep = "[1";
  for (int axis = 0; axis < 32; ++axis) deep += ",1";
  const std::string byte = entry("a", "U8", "[]", "[0,1]");
  BadFiles cases = impostors();
  cases.insert(cases.end(),
               {{"just some text", "not a safetensors file"},
                {npy(dict("'<f4'", "()")), "it is a .npy file"},
                {little_endian(100'000'001, 8) + "{", "above the limit"},
                {file(""), "not valid JSON"},
                {file("{} x"), "not valid JSON"},
                {file("{}\0x"s), "not valid JSON"},
                {file("{\"\xff\":1}"), "not valid JSON"},
                {file("[]"), "not a safetensors file"},
                {file(std::string(999, ' ') + "[]"), "not a JSON object"},
                {file(R"({"a":)" + std::string(100'000, '[')), "nests deeper"},
                {file("{" + byte + "," + byte + "}", "x"), "the key 'a' twice"},
                {file(R"({"__metadata__":{"n":1}})"), "metadata 'n' is not a string"},
                {file(R"({"__metadata__":[]})"), "metadata is not"},
                {file(R"({"a":1})"), "the tensor 'a': it has no string 'dtype'"},
                {file(one("U8", "3", "[0,3]"), "abc"), "no list 'shape'"},
                {file(one("U8", "[-1]", "[0,0]")), "must hold integers"},
                {file(one("U8", "[1.0]", "[0,1]"), "x"), "must hold integers"},
                {file(one("U8", "[1]", "[0,9223372036854775808]")), "must hold integers"},
                {file(one("U8", "[4294967296,4294967296]", "[0,0]")), "63 bits"},
                {file(one("U8", deep + "]", "[0,1]"), "x"), "rank is above"},
                {file(one("U8", "[]", "[1,0]"), "x"), "not a start and an end"},
                {file(one("U8", "[]", "[1]"), "x"), "not a start and an end"},
                {file(one("F32", "[2]", "[0,4]"), "abcd"), "take 8 bytes, and its offsets span 4"},
                {file(one("U8", "[]", "[1,2]"), "ab"), "gap"},
                {file("{" + byte + "," + entry("b", "I8", "[]", "[0,1]") + "}", "x"), "overlaps"},
                {file(one("U8", "[]", "[0,1]"), "abc"), "2 bytes after its last tensor"},
                {file(one("C32", "[]", "[0,4]"), "1234"), "of an unknown kind"}});
  for (const auto& bad : cases) EXPECT_REFUSED(FileError, bad.second, load_safetensors(write(bad.first)));
}

TEST_F(Safetensors, SavesAndLoadsShards) {
  const NamedTensors saved = {
      {"a", counting({2})}, {"b", counting({2})}, {"c", counting({9})}, {"d", counting({1})}};
  save_safetensors(path(kIndex), saved, {.metadata = {{"step", "7"}}, .max_shard_bytes = 16});
  EXPECT_EQ(count_files(), 4);
  EXPECT_EQ(load_safetensors(path("model-00001-of-00003.safetensors")).size(), 2);
  EXPECT_NE(read(kIndex).find(R"("total_size": 56)"), std::string::npos);
  for (const fs::path& model : {path(kIndex), root()}) {
    expect_same(load_safetensors(model), saved);
    EXPECT_EQ(load_safetensors_metadata(model), Metadata({{"step", "7"}}));
  }

  fs::remove(path("model-00002-of-00003.safetensors"));
  EXPECT_REFUSED(FileError, "00002-of-00003.safetensors: cannot open it", load_safetensors(root()));
  EXPECT_EQ(load_safetensors(root(), {"a", "d"}).size(), 2);
  EXPECT_REFUSED(FileError, "path of their index", save_safetensors(path(), saved, {.max_shard_bytes = 16}));
}

TEST_F(Safetensors, RefusesBadIndexes) {
  save_safetensors(path(), {{"a", tensor(1)}});
  const auto index = [](const std::string& shard) { return R"({"weight_map":{"b":)" + shard + "}}"; };
  BadFiles cases = impostors();
  cases.insert(cases.end(), {{R"({"weight_map":{"a")", "not valid JSON"},
                             {R"({"model_type":"gpt2"})", "no object 'weight_map'"},
                             {index("1"), "not a string"},
                             {index(R"("x.safetensors")"), "x.safetensors: it has no tensor 'b'"},
                             {index(R"("in/../../x.safetensors")"), "not a path inside its folder"},
                             {index('"' + path().string() + '"'), "not a path inside its folder"},
                             {index(R"("x.safetensors\u0000")"), "not a path inside its folder"}});
  for (const auto& bad : cases)
    EXPECT_REFUSED(FileError, bad.second, load_safetensors(write(bad.first, kIndex)));
}

TEST_F(Safetensors, FindsTheModelInAFolder) {
  EXPECT_REFUSED(FileError, "it has no safetensors file", load_safetensors(root()));
  write("\x80\2", "pytorch_model.bin");
  EXPECT_REFUSED(FileError, "pytorch_model.bin is likely a pickle", load_safetensors(root()));
  save_safetensors(path("x-00001-of-00002.safetensors"), {{"a", tensor(1)}});
  EXPECT_REFUSED(FileError, "but no index", load_safetensors(root()));
  fs::rename(path("x-00001-of-00002.safetensors"), path());
  EXPECT_TRUE(holds(load_safetensors(root()).at("a"), {1}));
  save_safetensors(path("y.safetensors"), {});
  EXPECT_REFUSED(FileError, "both x.safetensors and y.safetensors", load_safetensors(root()));
  save_safetensors(path("model.safetensors"), {{"a", tensor(2)}});
  EXPECT_TRUE(holds(load_safetensors(root()).at("a"), {2}));
}

TEST_F(Safetensors, AFailedSaveLeavesTheOldFile) {
  const Tensor x = counting({1000});
  write("old");
  EXPECT_REFUSED(Error, "the tensor 'b' holds nothing",
                 save_safetensors(path(), {{"a", x}, {"b", Tensor()}}));
  EXPECT_REFUSED(FileError, "not UTF-8", save_safetensors(path(), {{"\xff", x}}));
  EXPECT_REFUSED(FileError, "keeps the name", save_safetensors(path(), {{"__metadata__", x}}));
  EXPECT_REFUSED(FileError, "cannot write it", FileSizeLimit(1000), save_safetensors(path(), {{"a", x}}));
  EXPECT_EQ(read(), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Safetensors, AFailureInTheLastShardLeavesEveryOldShard) {
  const NamedTensors old = {{"a", tensor(1)}, {"b", tensor(2)}};
  const NamedTensors larger = {{"a", tensor(3)}, {"b", counting({1000})}};
  save_safetensors(path(kIndex), old, {.max_shard_bytes = 4});
  EXPECT_REFUSED(FileError, "00002-of-00002.safetensors: cannot write it", FileSizeLimit(1000),
                 save_safetensors(path(kIndex), larger, {.max_shard_bytes = 4}));
  expect_same(load_safetensors(root()), old);
  EXPECT_EQ(count_files(), 3);
}

}  // namespace
}  // namespace plait
