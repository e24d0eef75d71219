#include "frontend/io/npy_header.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

namespace plait::detail {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr uint32_t kLongestHeader = 100'000'000;
constexpr size_t kAlignment = 64;

// In the order of DType.
constexpr std::array<std::string_view, 13> kTypeCodes = {"b1", "u1", "i1", "u2", "i2", "u4", "i4",
                                                         "u8", "i8", "f2", "V2", "f4", "f8"};

// Safe to show, whatever the file holds.
std::string excerpt(std::string_view text) {
  return "'" + absl::CHexEscape(std::string(text.substr(0, 32))) + "'";
}

class DictParser {
 public:
  DictParser(const FileCall& file, std::string_view text) : file_(file), rest_(text) {}

  NpyHeader parse() {
    expect("{");
    while (!accept("}")) {
      parse_entry();
      if (!accept(",") && !next_is("}")) fail_expecting("',' or '}'");
    }
    skip_spaces();
    if (!rest_.empty()) fail_expecting("nothing more");
    if (keys_.size() != 3) file_.fail("the header lacks one of 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  void parse_entry() {
    const std::string_view key = parse_string();
    if (std::ranges::count(keys_, key) != 0) file_.fail("the header has the key ", excerpt(key), " twice");
    keys_.push_back(key);
    expect(":");
    if (key == "descr") {
      parse_descriptor();
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order && !accept("False")) fail_expecting("True or False");
    } else if (key == "shape") {
      parse_shape();
    } else {
      file_.fail("the header has the unknown key ", excerpt(key));
    }
  }

  void parse_descriptor() {
    if (next_is("[")) file_.fail("its elements are records, which no dtype holds");
    const std::string_view descriptor = parse_string();
    std::string_view code = descriptor;
    header_.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O')) file_.fail("its elements are pickled Python objects, which no dtype holds");
    const auto* found = std::ranges::find(kTypeCodes, code == "?" ? "b1" : code);
    if (found == kTypeCodes.end()) file_.fail("no dtype holds its elements, which are ", excerpt(descriptor));
    header_.dtype = static_cast<DType>(found - kTypeCodes.begin());
  }

  void parse_shape() {
    expect("(");
    std::vector<int64_t> extents;
    while (!accept(")")) {
      if (extents.size() == kMaxRank) file_.fail("its rank is above the limit of ", kMaxRank);
      extents.push_back(parse_extent());
      // (3) is a number, not a tuple.
      if (!accept(",") && (extents.size() == 1 || !next_is(")"))) fail_expecting("','");
    }
    header_.shape = extents;
  }

  int64_t parse_extent() {
    skip_spaces();
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
    if (error != std::errc() || extent < 0) fail_expecting("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long
    return extent;
  }

  std::string_view parse_string() {
    const bool opens = next_is("'") || next_is("\"");
    const size_t close = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (close == std::string_view::npos) fail_expecting("a string");
    const std::string_view contents = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return contents;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(excerpt(token));
  }

  [[noreturn]] void fail_expecting(const std::string& expected) const {
    file_.fail("the header is malformed: expected ", expected, " at ",
               rest_.empty() ? "its end" : excerpt(rest_));
  }

  const FileCall& file_;
  std::string_view rest_;
  std::vector<std::string_view> keys_;
  NpyHeader header_;
};

void check_size(const FileCall& file, const NpyHeader& header) {
  try {
    file.call.check_shape(header.shape, header.dtype);
  } catch (const ShapeError&) {
    file.fail("the size of ", describe(header.dtype), describe(header.shape), " does not fit in 63 bits");
  }
}

}  // namespace

NpyHeader read_npy_header(const FileCall& file, InputFile& input) {
  const std::string signature = input.read_string(kSignature.size(), "the signature");
  if (signature.starts_with("PK")) file.fail("it is a zip archive, not a .npy file");
  if (signature != kSignature) file.fail("it is not a .npy file");

  std::array<uint8_t, 2> version{};
  input.read(version.data(), version.size(), "the version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    file.fail("its format version is ", int{version[0]}, ".", int{version[1]}, ", not 1.0, 2.0 or 3.0");
  }
  uint32_t length = 0;
  input.read(&length, version[0] == 1 ? 2 : 4, "the header's length");
  if (length > kLongestHeader)
    file.fail("its header of ", length, " bytes is above the limit of ", kLongestHeader);

  const std::string text = input.read_string(length, "the header");
  NpyHeader header = DictParser(file, text).parse();
  check_size(file, header);
  return header;
}

std::string encode_npy_header(DType dtype, const Shape& shape) {
  std::string dict = absl::StrCat("{'descr': '", ir::byte_size(to_ir(dtype)) == 1 ? "|" : "<",
                                  std::string(kTypeCodes.at(static_cast<size_t>(dtype))),
                                  "', 'fortran_order': False, 'shape': (", absl::StrJoin(shape, ", "),
                                  shape.size() == 1 ? ",), }" : "), }");
  const size_t unpadded = kSignature.size() + 4 + dict.size() + 1;
  dict.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size() & 0xff),
                                          static_cast<char>(dict.size() >> 8)};
  return std::string(kSignature) + version_and_length + dict;
}

}  // namespace plait::detail
