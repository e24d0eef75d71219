// Zip archives, by libzip, with zip64 wherever it is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "frontend/io/formats/source.h"

struct zip;

namespace plait::detail {

using ZipHandle = std::unique_ptr<::zip, void (*)(::zip*)>;

class ZipReader {
 public:
  // Reads the directory. The descriptor stays the caller's, and is that of the file that `input` starts.
  ZipReader(int descriptor, Source& input);

  // Their numbers by their names, without the folders.
  const std::multimap<std::string, uint64_t>& members() const { return members_; }

  // The size that the source gives is one that the file's bytes could inflate to.
  std::unique_ptr<Source> open(uint64_t member) const;
  // Hands such a source to `consume`, then reads what is left of it to check its CRC.
  void read(uint64_t member, const std::function<void(Source&)>& consume) const;

 private:
  void list_members(uint64_t file_size);

  ZipHandle archive_;
  std::multimap<std::string, uint64_t> members_;
};

struct ZipMember {
  std::string name;
  std::vector<std::span<const std::byte>> pieces;
};

// Into an empty file. There is one member at least, or libzip would write nothing.
void write_zip(int descriptor, std::span<const ZipMember> members, bool deflates);

// An archive with no members: the end of a directory that lists nothing.
inline constexpr char kEmptyZip[22] = "PK\5\6";

}  // namespace plait::detail
