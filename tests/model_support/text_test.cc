#include <gmock/gmock.h>

#include "examples/models/support/tokenizer.h"

namespace models {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;
using Texts = std::vector<std::string>;

constexpr const char* kByteLevel = R"({"type": "ByteLevel", "add_prefix_space": false})";

// Ġ spells a space, and Ã© the two bytes of é.
Tokenizer make(const std::string& pre_tokenizer = kByteLevel, const std::string& more = "",
               const std::string& config = "null") {
  return Tokenizer(Json::parse(R"({"decoder": {"type": "ByteLevel"}, "pre_tokenizer": )" + pre_tokenizer +
                                   R"(,
    "added_tokens": [{"id": 30, "content": "<x>"}, {"id": 31, "content": "<x>>"},
                     {"id": 32, "content": "é<", "normalized": true}],
    "model": {"vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "1": 4, "'": 5, "s": 6, "Ã": 7, "©": 8, "bc": 9, "ab": 10,
                        "aa": 11, "Ġa": 12, "11": 13, "'s": 14, "Ã©": 15, "ĠĠ": 16, "abc": 17, "a1": 18, "e": 19},
              "merges": ["a 1", "b c", "a b", ["a", "a"], "Ġ Ġ", "Ġ a", "1 1", "' s", "Ã ©", "a bc"]})" +
                                   more + "}",
                               "tokenizer.json"),
                   {Json::parse(config, "tokenizer_config.json"), Json::parse("null", "")});
}

Texts pieces(const Tokenizer& tokenizer, const std::string& text) {
  Texts result;
  for (const int64_t token : tokenizer.encode(text)) result.emplace_back(tokenizer.bytes_of(token));
  return result;
}

TEST(Tokenizer, MergesByRankAndThenFromTheLeft) {
  const Tokenizer tokenizer = make();
  EXPECT_THAT(tokenizer.encode("abcab"), ElementsAre(17, 10));
  EXPECT_THAT(pieces(tokenizer, "aaa"), ElementsAre("aa", "a"));
  EXPECT_THAT(pieces(tokenizer, "aab"), ElementsAre("a", "ab"));
  EXPECT_THAT(pieces(tokenizer, "é"), ElementsAre("é"));
  EXPECT_THAT(pieces(tokenizer, ""), ElementsAre());
  EXPECT_EQ(tokenizer.encode(std::string(100'000, 'a')), std::vector<int64_t>(50'000, 11));
  EXPECT_EQ(tokenizer.bytes_of(25), "");
}

TEST(Tokenizer, MergesOnlyInsideWords) {
  EXPECT_THAT(pieces(make(), "a11's    a  "), ElementsAre("a", "11", "'s", "  ", " ", " a", "  "));
  const Tokenizer digits = make(std::string(R"({"type": "Sequence", "pretokenizers": [
      {"type": "Digits", "individual_digits": true}, )") +
                                kByteLevel + "]}");
  EXPECT_THAT(pieces(digits, "ab  11"), ElementsAre("ab", "  ", "1", "1"));
  const Tokenizer own = make(R"({"type": "Sequence", "pretokenizers": [
      {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "\\s|b"}},
      {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]})");
  EXPECT_THAT(pieces(own, " a1ab"), ElementsAre(" ", "a1", "a", "b"));
}

TEST(Tokenizer, TakesTheLongestSpecialTokenWhole) {
  EXPECT_THAT(make().encode("<x>a<x>>b"), ElementsAre(30, 0, 31, 1));
}

TEST(Tokenizer, ComposesOnRequest) {
  EXPECT_THAT(pieces(make(kByteLevel, R"(, "normalizer": {"type": "NFC"})"), "e\u0301"), ElementsAre("é"));
}

TEST(Tokenizer, FindsNormalizedTokensLast) {
  const Tokenizer tokenizer = make(kByteLevel, R"(, "normalizer": {"type": "NFC"})");
  EXPECT_THAT(pieces(tokenizer, "e\u0301<é<x>"), ElementsAre("é<", "é", "<x>"));
}

TEST(Tokenizer, TakesAWholeWordOnRequest) {
  const auto tokens = [](const std::string& ignores_merges) {
    return make(kByteLevel, R"(, "model": {"vocab": {"a": 0, "aa": 1}, "merges": [], "ignore_merges": )" +
                                ignores_merges + "}")
        .encode("aa");
  };
  EXPECT_THAT(tokens("true"), ElementsAre(1));
  EXPECT_THAT(tokens("false"), ElementsAre(0, 0));
}

TEST(Tokenizer, RefusesOptionsThatChangeTheTokens) {
  const auto refuses = [](const char* text) { return ThrowsMessage<std::runtime_error>(HasSubstr(text)); };
  const auto with_model = [](const std::string& option) {
    return [option] {
      make(kByteLevel, R"(, "model": {"vocab": {}, "merges": [], )" + option + "}").encode("a");
    };
  };
  const auto with_config = [](const char* config) {
    return [config] { make(kByteLevel, "", config).encode("a<y>"); };
  };
  EXPECT_THAT(with_model(R"("dropout": 0.1)"), refuses("dropout"));
  EXPECT_THAT(with_model(R"("unk_token": "?")"), refuses("unk_token"));
  EXPECT_THAT(with_config(R"({"add_prefix_space": true})"), refuses("add_prefix_space"));
  EXPECT_THAT(with_config(R"({"split_special_tokens": true})"), refuses("split_special_tokens"));
  EXPECT_THAT(with_config(R"({"added_tokens_decoder": {"30": {"content": "<x>", "rstrip": true}}})"),
              refuses("rstrip"));
  EXPECT_THAT(with_config(R"({"eos_token": "<y>"})"), refuses("'<y>' is not among"));
  EXPECT_NO_THROW(with_config(R"({"eos_token": "<z>"})")());
  EXPECT_THAT([] { make(R"({"type": "Split", "behavior": "Isolated", "invert": true})"); },
              refuses("invert"));
  EXPECT_THAT([] { make(R"({"type": "Digits", "individual_digits": true})"); }, refuses("no ByteLevel"));
}

TEST(Tokenizer, RefusesWhatItDoesNotImplement) {
  const auto refuses = [](const char* text) { return ThrowsMessage<std::runtime_error>(HasSubstr(text)); };
  EXPECT_THAT([] { make().encode("a\xff"); }, refuses("not UTF-8"));
  EXPECT_THAT([] { make(R"({"type": "Metaspace"})"); }, refuses("'pre_tokenizer.type' is \"Metaspace\""));
  EXPECT_THAT([] { make(kByteLevel, R"(, "normalizer": {"type": "NFKC"})"); }, refuses("NFKC"));
  EXPECT_THAT(
      [] {
        make(kByteLevel,
             R"(, "post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {}}, {}]})");
      },
      refuses("post_processor.single"));
}

TEST(TextStream, HoldsBackPartsOfCharactersAndMarksBadBytes) {
  TextStream stream;
  EXPECT_EQ(stream.add("a\xf0\x9f"), "a");
  EXPECT_EQ(stream.add("\x99"), "");
  EXPECT_EQ(stream.add("\x82!\xc3"), "🙂!");
  EXPECT_EQ(stream.add("x\x80\xed\xa0\xe2\x82"), "\ufffdx\ufffd\ufffd\ufffd");
  EXPECT_EQ(stream.finish(), "\ufffd");
  EXPECT_EQ(stream.finish(), "");
}

}  // namespace
}  // namespace models
