#include "examples/models/support/exif.h"

#include <algorithm>
#include <cstdint>

namespace models {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

// As much of it as there is.
std::string_view part(std::string_view bytes, size_t start, size_t length = std::string_view::npos) {
  return bytes.substr(std::min(start, bytes.size()), length);
}

// An unsigned integer of `length` bytes, or 0 past the end.
size_t number_at(std::string_view bytes, size_t start, size_t length, bool is_big_endian = true) {
  const std::string_view digits = part(bytes, start, length);
  if (digits.size() < length) return 0;
  size_t number = 0;
  for (size_t i = 0; i < length; ++i)
    number = number << 8 | static_cast<uint8_t>(digits[is_big_endian ? i : length - 1 - i]);
  return number;
}

// A segment is 0xff, a marker, and a length that counts itself. EXIF data is in one before the pixels.
std::string_view exif_in_jpeg(std::string_view file) {
  constexpr size_t kFill = 0xff, kApp1 = 0xe1, kStartOfScan = 0xda;
  for (size_t at = 2; number_at(file, at, 1) == kFill;) {
    const size_t marker = number_at(file, at + 1, 1), length = number_at(file, at + 2, 2);
    if (marker == kStartOfScan) break;
    const std::string_view contents = part(part(file, at + 2, length), 2);
    if (marker == kApp1 && contents.starts_with(kExifPrefix)) return contents;
    at += marker == kFill ? 1 : 2 + length;
  }
  return {};
}

// A chunk is a length, a type, the contents and a checksum.
std::string_view exif_in_png(std::string_view file) {
  for (size_t at = 8; at < file.size() && part(file, at + 4, 4) != "IEND";
       at += 12 + number_at(file, at, 4)) {
    if (part(file, at + 4, 4) == "eXIf") return part(file, at + 8, number_at(file, at, 4));
  }
  return {};
}

// EXIF data is laid out as TIFF: the byte order, the place of the first directory, and there a count of
// entries. An entry is a tag, a type, a count and a value.
size_t orientation_in(std::string_view tiff) {
  constexpr size_t kOrientationTag = 0x112, kShort = 3, kLong = 4, kEntryBytes = 12;
  if (tiff.starts_with(kExifPrefix)) tiff.remove_prefix(kExifPrefix.size());
  if (!tiff.starts_with("II*\0"sv) && !tiff.starts_with("MM\0*"sv)) return 1;
  const auto number = [&](size_t start, size_t length) {
    return number_at(tiff, start, length, tiff[0] == 'M');
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + kEntryBytes * i, type = number(entry + 2, 2);
    if (number(entry, 2) == kOrientationTag && (type == kShort || type == kLong))
      return number(entry + 8, type == kShort ? 2 : 4);
  }
  return 1;
}

}  // namespace

int exif_orientation(std::string_view file) {
  size_t orientation = 1;
  if (file.starts_with("\xff\xd8")) orientation = orientation_in(exif_in_jpeg(file));
  if (file.starts_with("\x89PNG")) orientation = orientation_in(exif_in_png(file));
  return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : 1;
}

}  // namespace models
