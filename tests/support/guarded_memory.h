// Memory between inaccessible pages, so that a stray access faults at once.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait {

class GuardedMemory {
 public:
  // Which end of the memory lies against an inaccessible page.
  enum class Edge : uint8_t { start, end };

  // It lies `gap` bytes from that page. Every byte of it reads as part of a large number of any dtype.
  GuardedMemory(size_t bytes, Edge edge, size_t gap = 0);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  // Ends the process if anything was written between the memory and either page.
  ~GuardedMemory();

  std::byte* data() const { return data_; }

 private:
  size_t bytes_;
  size_t accessible_bytes_;
  std::byte* accessible_;
  std::byte* data_;
};

}  // namespace plait
