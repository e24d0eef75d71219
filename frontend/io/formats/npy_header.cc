#include "frontend/io/formats/npy_header.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <vector>

#include <absl/strings/str_join.h>

#include "frontend/io/formats/refusal.h"

namespace plait::detail {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr size_t kAlignment = 64;

// In the order of DType, up to the 8-bit floats.
constexpr std::array<std::string_view, 15> kTypeCodes = {"b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8",
                                                         "i8", "f2", "V2", "f4", "f8", "c8", "c16"};

// NumPy has no code for these, and ml_dtypes gives many one-byte types the same one. So they are saved as
// records of one byte, whose field has the name of the type.
constexpr std::array<std::pair<ir::DType, std::string_view>, 2> kRecordDescriptors = {{
    {ir::DType::f8e4m3, "[('float8_e4m3fn', '|u1')]"},
    {ir::DType::f8e5m2, "[('float8_e5m2', '|u1')]"},
}};

std::string descriptor_of(ir::DType dtype) {
  for (const auto& [each, descriptor] : kRecordDescriptors) {
    if (each == dtype) return std::string(descriptor);
  }
  return absl::StrCat("'", ir::byte_size(dtype) == 1 ? "|" : "<",
                      std::string(kTypeCodes.at(static_cast<size_t>(dtype))), "'");
}

// What NumPy's letter for a kind of element means.
const char* describe_kind(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O':
      return "pickled Python objects";
    case 'c':
      return "complex numbers of another size";
    case 'S':
    case 'U':
      return "strings";
    case 'M':
    case 'm':
      return "dates or times";
    case 'V':
      return "raw bytes, as ml_dtypes saves its 8-bit floats";
    case 'f':
      return "floats of another size";
    default:
      return "of an unknown kind";
  }
}

class DictParser {
 public:
  explicit DictParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    expect("{");
    while (!accept("}")) {
      parse_entry();
      if (!accept(",") && !next_is("}")) fail_expecting("',' or '}'");
    }
    skip_spaces();
    if (!rest_.empty()) fail_expecting("nothing more");
    if (keys_.size() != 3) refuse("the header lacks one of 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  void parse_entry() {
    const std::string_view key = parse_string();
    if (std::ranges::count(keys_, key) != 0) refuse("the header has the key ", excerpt(key), " twice");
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
      refuse("the header has the unknown key ", excerpt(key));
    }
  }

  void parse_descriptor() {
    for (const auto& [dtype, descriptor] : kRecordDescriptors) {
      if (!accept(descriptor)) continue;
      header_.type.dtype = dtype;
      return;
    }
    if (next_is("[")) refuse("its elements are records, which no dtype holds");
    const std::string_view descriptor = parse_string();
    std::string_view code = descriptor;
    header_.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(kTypeCodes, code == "?" ? "b1" : code);
    if (found == kTypeCodes.end())
      refuse("no dtype holds its elements, which are ", describe_kind(code), " (", excerpt(descriptor), ")");
    header_.type.dtype = static_cast<ir::DType>(found - kTypeCodes.begin());
  }

  void parse_shape() {
    expect("(");
    std::vector<int64_t>& extents = header_.type.shape;
    while (!accept(")")) {
      if (extents.size() == ArrayType::kMaxRank)
        refuse("its rank is above the limit of ", ArrayType::kMaxRank);
      extents.push_back(parse_extent());
      // (3) is a number, not a tuple.
      if (!accept(",") && (extents.size() == 1 || !next_is(")"))) fail_expecting("','");
    }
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
    refuse("the header is malformed: expected ", expected, " at ",
           rest_.empty() ? "its end" : excerpt(rest_));
  }

  std::string_view rest_;
  std::vector<std::string_view> keys_;
  NpyHeader header_;
};

}  // namespace

bool has_npy_signature(Source& input) { return input.read_at_most(kSignature.size()) == kSignature; }

NpyHeader read_npy_header(Source& input) {
  const std::string signature = input.read_string(kSignature.size(), "the signature");
  if (signature != kSignature) {
    refuse_other_format(signature + input.read_at_most(kTellingBytes), "a .npy file");
    refuse("it is not a .npy file");
  }

  std::array<uint8_t, 2> version{};
  input.read(version.data(), version.size(), "the version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    refuse("its format version is ", int{version[0]}, ".", int{version[1]}, ", not 1.0, 2.0 or 3.0");
  }
  uint32_t length = 0;
  input.read(&length, version[0] == 1 ? 2 : 4, "the header's length");
  if (length > kLongestHeader)
    refuse("its header of ", length, " bytes is above the limit of ", kLongestHeader);

  const std::string text = input.read_string(length, "the header");
  NpyHeader header = DictParser(text).parse();
  input.require(header.type.byte_count(), "the data");
  return header;
}

std::string encode_npy_header(const ArrayType& type) {
  const auto& [dtype, shape] = type;
  std::string dict = absl::StrCat("{'descr': ", descriptor_of(dtype), ", 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.size() == 1 ? ",), }" : "), }");
  const size_t unpadded = kSignature.size() + 4 + dict.size() + 1;
  dict.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size() & 0xff),
                                          static_cast<char>(dict.size() >> 8)};
  return std::string(kSignature) + version_and_length + dict;
}

}  // namespace plait::detail
