#include "tests/support/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace plait {
namespace {

// On each side. It costs only addresses, and a stray access may be many rows away.
constexpr size_t kGuardBytes = size_t{1} << 20;
constexpr std::byte kFill{0x7b};

size_t whole_pages(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (bytes / page + 1) * page;
}

std::byte* map(std::byte* address, size_t bytes, int protection, int flags) {
  void* mapped = mmap(address, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(mapped);
}

bool is_untouched(const std::byte* begin, const std::byte* end) {
  return begin == end || (*begin == kFill && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

}  // namespace

GuardedMemory::GuardedMemory(size_t bytes, Edge edge, size_t gap)
    : bytes_(bytes),
      accessible_bytes_(whole_pages(bytes + gap)),
      accessible_(map(nullptr, accessible_bytes_ + 2 * kGuardBytes, PROT_NONE, 0) + kGuardBytes),
      data_(accessible_ + (edge == Edge::start ? gap : accessible_bytes_ - gap - bytes)) {
  map(accessible_, accessible_bytes_, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_POPULATE);
  std::memset(accessible_, static_cast<int>(kFill), accessible_bytes_);
}

GuardedMemory::~GuardedMemory() {
  if (!is_untouched(accessible_, data_) || !is_untouched(data_ + bytes_, accessible_ + accessible_bytes_)) {
    std::fprintf(stderr, "Something wrote just outside a buffer of %zu bytes.\n", bytes_);
    std::abort();
  }
  munmap(accessible_ - kGuardBytes, accessible_bytes_ + 2 * kGuardBytes);
}

}  // namespace plait
