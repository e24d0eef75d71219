// A model's repository on huggingface.co, or on the server that HF_ENDPOINT names.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace models {

// The variable's value, unless it is unset or empty.
std::string environment(const char* name, const std::string& fallback = "");
// Forty hex digits.
bool is_commit(const std::string& revision);

struct RemoteFile {
  int64_t size;          // negative if the server does not say
  std::string checksum;  // see checksum.h
};

// Each call asks the server. It throws if that fails, or if HF_HUB_OFFLINE forbids it.
class Hub {
 public:
  explicit Hub(std::string model) : model_(std::move(model)) {}

  // The commit that a branch or a tag names now. With another to fall back on, it does not wait long.
  std::string resolve(const std::string& revision, bool has_fallback) const;
  // Empty if the commit has no such file.
  std::optional<RemoteFile> find(const std::string& commit, const std::string& file) const;
  void download(const std::string& commit, const std::string& file, const RemoteFile& remote,
                const std::filesystem::path& path) const;

 private:
  std::string url_of(const std::string& revision, const std::string& file) const;
  [[noreturn]] void fail(const std::string& url, int status) const;

  std::string model_;
};

}  // namespace models
