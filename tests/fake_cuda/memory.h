// The fake devices' memory. An allocation starts as garbage, lies between pages that fault, and is unmapped
// when it is freed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

namespace plait::fake_cuda {

class DeviceMemory {
 public:
  // 0 if the host has no room.
  uint64_t allocate(size_t bytes, int device);
  // Returns its size.
  size_t free(uint64_t address);

  // It is a fault unless all of the bytes are in one allocation on the device.
  std::byte* on_host(uint64_t address, size_t bytes, int device) const;
  // Of the allocation that has the address.
  std::optional<int> device_of(uint64_t address) const;
  size_t live_bytes() const;

 private:
  struct Allocation {
    size_t bytes;
    int device;
    std::byte* mapping;
    size_t mapped_bytes;
  };
  std::map<uint64_t, Allocation> allocations_;
};

}  // namespace plait::fake_cuda
