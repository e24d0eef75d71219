// Fetching one file over HTTP.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace models {

// Shows its progress on standard error. The file appears only once it is whole, and has `size` bytes unless
// that is negative. Until then the bytes are in PATH.part, from which a retry or a later call goes on if the
// server still has the same file.
//
// Gives the HTTP status, which is 200 for a file that has arrived. Throws if the transfer fails.
int download(const std::string& url, const std::string& token, const std::filesystem::path& path,
             int64_t size);

}  // namespace models
