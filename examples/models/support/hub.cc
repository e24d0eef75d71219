#include "examples/models/support/hub.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "examples/models/support/download.h"
#include "examples/models/support/http.h"

namespace models {
namespace {

constexpr int kOk = 200, kNotFound = 404;
constexpr long kSecondsBeforeFallback = 10;

bool is_offline() {
  const std::string value = environment("HF_HUB_OFFLINE");
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; });
}

struct Description {
  int status = 0;
  std::string commit, error_code;
  RemoteFile file{};
};

// The hub describes a large file in the redirect to its store, and a small one in the reply itself.
// A time limit of 0 is none.
Description describe(const std::string& url, long seconds = 0) {
  Description found;
  with_retries([&] {
    Request request(url, environment("HF_TOKEN"));
    request.set(CURLOPT_NOBODY, 1L);
    request.set(CURLOPT_TIMEOUT, seconds);
    request.perform();
    const std::string linked_size = request.first_header("X-Linked-Size");
    const std::string size = linked_size.empty() ? request.header("Content-Length") : linked_size;
    std::string tag = request.first_header("X-Linked-Etag");
    if (tag.empty()) tag = request.header("ETag");
    if (tag.starts_with("W/")) tag.erase(0, 2);
    std::erase(tag, '"');
    found = {.status = linked_size.empty() ? request.status() : kOk,
             .commit = request.first_header("X-Repo-Commit"),
             .error_code = request.header("X-Error-Code"),
             .file = {.size = -1, .checksum = tag}};
    std::from_chars(size.data(), size.data() + size.size(), found.file.size);
  });
  return found;
}

}  // namespace

std::string environment(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

bool is_commit(const std::string& revision) {
  return revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string Hub::resolve(const std::string& revision, bool has_fallback) const {
  const std::string url = url_of(revision, "config.json");
  const Description found = describe(url, has_fallback ? kSecondsBeforeFallback : 0);
  if (found.status != kOk) fail(url, found.status);
  if (!is_commit(found.commit))
    throw std::runtime_error("cannot fetch " + url + ": the server names no commit in X-Repo-Commit");
  return found.commit;
}

std::optional<RemoteFile> Hub::find(const std::string& commit, const std::string& file) const {
  const std::string url = url_of(commit, file);
  const Description found = describe(url);
  // A 404 may also mean that the commit or the model is missing, which says nothing of the file.
  if (found.status == kNotFound && (found.error_code.empty() || found.error_code == "EntryNotFound"))
    return std::nullopt;
  if (found.status != kOk) fail(url, found.status);
  if (!found.commit.empty() && found.commit != commit)
    throw std::runtime_error("cannot fetch " + url + ": the server answers with commit " + found.commit);
  return found.file;
}

void Hub::download(const std::string& commit, const std::string& file, const RemoteFile& remote,
                   const std::filesystem::path& path) const {
  const std::string url = url_of(commit, file);
  const int status = models::download(url, environment("HF_TOKEN"), path, remote.size);
  if (status != kOk) fail(url, status);
}

std::string Hub::url_of(const std::string& revision, const std::string& file) const {
  if (is_offline())
    throw std::runtime_error("cannot fetch " + model_ + "/" + file + ": HF_HUB_OFFLINE is set");
  std::string endpoint = environment("HF_ENDPOINT", "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return endpoint + "/" + model_ + "/resolve/" + revision + "/" + file;
}

void Hub::fail(const std::string& url, int status) const {
  std::string message = "cannot fetch " + url + ": HTTP status " + std::to_string(status);
  // The hub answers alike for a model that does not exist and for one that is private.
  if (status == 401 || status == 403) message += ". Check the name; a private or gated model needs HF_TOKEN";
  if (status == kNotFound)
    message += ". " + model_ + " is no folder here, and no model with that revision and file there";
  throw std::runtime_error(message);
}

}  // namespace models
