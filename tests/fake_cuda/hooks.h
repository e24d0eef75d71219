// What a kernel that runs on the host gets from the fake device. Both sides include this, and it includes
// nothing.
#pragma once

namespace plait::fake_cuda {

// Set in every device address, so that host code which reads one faults.
inline constexpr unsigned long long kDeviceTag = 1ULL << 62;

struct Position {
  unsigned x = 0;
  unsigned y = 0;
};

struct Hooks {
  Position thread;
  Position block;
  Position grid;
  void (*barrier)() = nullptr;
  unsigned long long (*exchange)(unsigned members, unsigned long long bits, int distance) = nullptr;
  unsigned short (*to_half)(float value, bool is_bf16) = nullptr;
  float (*from_f16)(unsigned short bits) = nullptr;
};

}  // namespace plait::fake_cuda
