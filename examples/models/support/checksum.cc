#include "examples/models/support/checksum.h"

#include <openssl/evp.h>

#include <array>
#include <fstream>
#include <memory>
#include <vector>

namespace models {

bool has_checksum(const std::filesystem::path& file, const std::string& checksum) {
  const bool is_git_name = checksum.size() == 40;
  std::ifstream input(file, std::ios::binary);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!input || (!is_git_name && checksum.size() != 64) || hash == nullptr ||
      EVP_DigestInit_ex(hash.get(), is_git_name ? EVP_sha1() : EVP_sha256(), nullptr) != 1)
    return false;

  if (is_git_name) {
    const std::string header = "blob " + std::to_string(std::filesystem::file_size(file)) + '\0';
    EVP_DigestUpdate(hash.get(), header.data(), header.size());
  }
  std::vector<char> block(1 << 20);
  while (input.read(block.data(), std::ssize(block)).gcount() > 0)
    EVP_DigestUpdate(hash.get(), block.data(), input.gcount());

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal_ex(hash.get(), digest.data(), &length);
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (unsigned i = 0; i < length; ++i) hex += {kDigits[digest[i] >> 4], kDigits[digest[i] & 15]};
  return hex == checksum;
}

}  // namespace models
