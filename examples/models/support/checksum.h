// Telling whether a file on disk is one that the hub has, without fetching it.
#pragma once

#include <filesystem>
#include <string>

namespace models {

// The hub's checksum of a large file is its SHA-256, and that of a small one its name in Git, both in hex.
// False for anything else, and for a file that cannot be read.
bool has_checksum(const std::filesystem::path& file, const std::string& checksum);

}  // namespace models
