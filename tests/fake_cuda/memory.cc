#include "tests/fake_cuda/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tests/fake_cuda/control.h"
#include "tests/fake_cuda/fault.h"
#include "tests/fake_cuda/hooks.h"

namespace plait::fake_cuda {
namespace {

// The least that plait counts on, so that an allocation ends close to its guard page.
constexpr size_t kAlignment = 64;
constexpr std::byte kGarbage{0xfb};
// Beyond this, memory is left untouched, and costs nothing until it is used.
constexpr size_t kMostGarbage = size_t{64} << 20;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
std::byte* untagged(uint64_t address) {
  return reinterpret_cast<std::byte*>(address ^ kDeviceTag);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

uint64_t DeviceMemory::allocate(size_t bytes, int device) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = round_up(bytes, page);
  void* mapping =
      mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  std::byte* const end = static_cast<std::byte*>(mapping) + page + usable;
  mprotect(end - usable, usable, PROT_READ | PROT_WRITE);
  const size_t garbage = std::min(usable, kMostGarbage);
  std::memset(end - garbage, static_cast<int>(kGarbage), garbage);
  const uint64_t address = reinterpret_cast<uintptr_t>(end - round_up(bytes, kAlignment)) ^ kDeviceTag;
  allocations_[address] = {bytes, device, static_cast<std::byte*>(mapping), usable + 2 * page};
  return address;
}

size_t DeviceMemory::free(uint64_t address) {
  const auto entry = allocations_.extract(address);
  if (entry.empty()) fault("memory is freed that is not allocated");
  const Allocation& allocation = entry.mapped();
  const std::byte* begin = untagged(address);
  if (std::any_of(begin + allocation.bytes, begin + round_up(allocation.bytes, kAlignment),
                  [](std::byte each) { return each != kGarbage; }))
    fault("memory was written past its end");
  munmap(allocation.mapping, allocation.mapped_bytes);
  return allocation.bytes;
}

std::byte* DeviceMemory::on_host(uint64_t address, size_t bytes, int device) const {
  auto entry = allocations_.upper_bound(address);
  if (entry == allocations_.begin() || address + bytes > (--entry)->first + entry->second.bytes)
    fault("a copy reaches outside device memory");
  if (entry->second.device != device && entry->second.device != kManaged)
    fault("a copy names memory of another device");
  return untagged(address);
}

std::optional<int> DeviceMemory::device_of(uint64_t address) const {
  auto entry = allocations_.upper_bound(address);
  if (entry == allocations_.begin()) return std::nullopt;
  --entry;
  return address < entry->first + entry->second.bytes ? std::optional(entry->second.device) : std::nullopt;
}

size_t DeviceMemory::live_bytes() const {
  size_t total = 0;
  for (const auto& [address, allocation] : allocations_) total += allocation.bytes;
  return total;
}

}  // namespace plait::fake_cuda
