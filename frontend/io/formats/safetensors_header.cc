#include "frontend/io/formats/safetensors_header.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>

#include <absl/strings/str_join.h>

#include "frontend/io/formats/json.h"
#include "frontend/io/formats/refusal.h"

namespace plait::detail {
namespace {

constexpr size_t kAlignment = 64;
constexpr const char* kMetadataKey = "__metadata__";

// In the order of DType. The format has no name for c128.
constexpr std::array<std::string_view, ir::kDTypes.size()> kDTypeNames = {
    "BOOL", "U8",   "I8",  "U16", "I16", "U32", "I32",     "U64",    "I64",
    "F16",  "BF16", "F32", "F64", "C64", "",    "F8_E4M3", "F8_E5M2"};

std::string describe_foreign(const std::string& dtype) {
  const char* kind = "of an unknown kind";
  if (dtype.starts_with("F8_")) kind = "8-bit floats of another kind";
  if (dtype.starts_with("F6_")) kind = "6-bit floats";
  if (dtype == "F4") kind = "4-bit floats";
  return absl::StrCat("no dtype holds its elements, which are ", kind, " (", excerpt(dtype), ")");
}

std::vector<int64_t> parse_counts(const Json& entry, const char* key) {
  const auto* array = entry.find_as<Json::Array>(key);
  if (array == nullptr) refuse("it has no list '", key, "'");
  std::vector<int64_t> counts;
  for (const Json& element : *array) {
    const auto* count = element.as<uint64_t>();
    if (count == nullptr || !std::in_range<int64_t>(*count))
      refuse("its '", key, "' must hold integers from 0 to 2^63 - 1");
    counts.push_back(static_cast<int64_t>(*count));
  }
  return counts;
}

SafetensorsEntry parse_entry(const std::string& name, const Json& json) {
  const auto* dtype = json.find_as<std::string>("dtype");
  if (dtype == nullptr) refuse("it has no string 'dtype'");
  SafetensorsEntry entry{.name = name, .type = {.shape = parse_counts(json, "shape")}};
  const std::vector<int64_t> offsets = parse_counts(json, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) refuse("its 'data_offsets' are not a start and an end");
  entry.begin = offsets[0];
  entry.end = offsets[1];

  const auto* found = std::ranges::find(kDTypeNames, *dtype);
  if (found == kDTypeNames.end() || dtype->empty()) {
    entry.foreign_dtype = describe_foreign(*dtype);
    return entry;
  }
  entry.type.dtype = static_cast<ir::DType>(found - kDTypeNames.begin());
  if (const uint64_t size = entry.type.byte_count(); size != entry.end - entry.begin)
    refuse("its shape and dtype take ", size, " bytes, and its offsets span ", entry.end - entry.begin);
  return entry;
}

std::map<std::string, std::string> parse_metadata(const Json& json) {
  std::map<std::string, std::string> metadata;
  if (json.as<Json::Null>() != nullptr) return metadata;
  const auto* members = json.as<Json::Object>();
  if (members == nullptr) refuse("its metadata is not a JSON object");
  for (const auto& [key, value] : *members) {
    const auto* text = value.as<std::string>();
    if (text == nullptr) refuse("its metadata ", quoted_name(key), " is not a string");
    metadata.emplace(key, *text);
  }
  return metadata;
}

void check_coverage(const std::vector<SafetensorsEntry>& entries, const Source& data) {
  uint64_t covered = 0;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.begin != covered) {
      refuse("the tensor ", quoted_name(entry.name),
             entry.begin < covered ? " overlaps the one before it" : " has a gap before it");
    }
    covered = entry.end;
  }
  data.require(covered, "the data");
  if (data.remaining() != covered)
    refuse("it has ", data.remaining() - covered, " bytes after its last tensor");
}

// The format has no signature, and a length may spell that of another. So other formats are considered only
// if no JSON object follows.
std::string read_header_text(Source& input) {
  const std::string prefix = input.read_string(sizeof(uint64_t), "the header's length");
  uint64_t length = 0;
  std::memcpy(&length, prefix.data(), sizeof length);
  const uint64_t available = input.remaining();
  std::string text = input.read_at_most(std::min(length, kTellingBytes));
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (length > UINT32_MAX || (first != std::string::npos && text[first] != '{')) {
    refuse_other_format(prefix + text, "a safetensors file");
    refuse("it is not a safetensors file");
  }
  if (length > kLongestHeader)
    refuse("its header of ", length, " bytes is above the limit of ", kLongestHeader);
  if (length > available)
    refuse("it is truncated: the header takes ", length, " bytes, and ", available, " are left");
  return text + input.read_at_most(length - text.size());
}

}  // namespace

SafetensorsHeader read_safetensors_header(Source& input) {
  const Json json = parse_json(read_header_text(input), "the header");
  const auto* members = json.as<Json::Object>();
  if (members == nullptr) refuse("the header is not a JSON object");
  SafetensorsHeader header;
  for (const Json::Member& member : *members) {
    if (member.key == kMetadataKey) {
      header.metadata = parse_metadata(member.value);
    } else {
      header.entries.push_back(
          concerning("tensor", member.key, [&] { return parse_entry(member.key, member.value); }));
    }
  }
  std::ranges::sort(header.entries, {},
                    [](const SafetensorsEntry& entry) { return std::pair(entry.begin, entry.end); });
  check_coverage(header.entries, input);
  return header;
}

std::string encode_safetensors_header(const SafetensorsHeader& header) {
  std::vector<std::string> members;
  if (!header.metadata.empty()) {
    const auto append = [](std::string* text, const auto& pair) {
      absl::StrAppend(text, to_json(pair.first), ":", to_json(pair.second));
    };
    members.push_back(
        absl::StrCat(to_json(kMetadataKey), ":{", absl::StrJoin(header.metadata, ",", append), "}"));
  }
  for (const SafetensorsEntry& entry : header.entries) {
    if (entry.name == kMetadataKey) refuse("the format keeps the name '", kMetadataKey, "' for itself");
    if (entry.type.dtype == ir::DType::c128)
      refuse("the format has no dtype for ", quoted_name(entry.name),
             ", which is c128: save its parts, or use an .npz file");
    members.push_back(absl::StrCat(to_json(entry.name), R"(:{"dtype":")",
                                   std::string(kDTypeNames.at(static_cast<size_t>(entry.type.dtype))),
                                   R"(","shape":[)", absl::StrJoin(entry.type.shape, ","),
                                   R"(],"data_offsets":[)", entry.begin, ",", entry.end, "]}"));
  }
  std::string text = absl::StrCat(std::string(sizeof(uint64_t), '\0'), "{", absl::StrJoin(members, ","), "}");
  text.append((kAlignment - text.size() % kAlignment) % kAlignment, ' ');
  const uint64_t length = text.size() - sizeof length;
  if (length > kLongestHeader)
    refuse("its header of ", length, " bytes is above the limit of ", kLongestHeader);
  std::memcpy(text.data(), &length, sizeof length);
  return text;
}

}  // namespace plait::detail
