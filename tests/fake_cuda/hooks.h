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

// One thread's part in an instruction that its whole warp executes together.
struct WarpCall {
  enum class Kind : unsigned char { barrier, shuffle, vote, load_matrices, mma };
  enum class Element : unsigned char { f16, bf16, tf32, s8, u8 };

  Kind kind = Kind::barrier;
  unsigned members = ~0U;
  // Of a shuffle: the thread to read, and the bits to offer, which become those that it read. Of a vote: its
  // boolean, which becomes all of them.
  unsigned source = 0;
  unsigned long long bits = 0;
  // Of ldmatrix.
  unsigned address = 0;
  int matrices = 0;
  bool transposes = false;
  // Of mma.
  Element left = Element::f16;
  Element right = Element::f16;
  unsigned a[4] = {};
  unsigned b[2] = {};
  unsigned d[4] = {};  // the sums, before and after; or the words that ldmatrix loads
};

enum class Touch : unsigned char { read, write, atomic };

struct Hooks {
  Position thread;
  unsigned thread_in_warp = 0;
  Position block;
  Position grid;
  void (*barrier)() = nullptr;
  void (*meet_warp)(WarpCall* call) = nullptr;

  // Shared memory. Accesses within kSharedReach of its start are reported to `touch`.
  static constexpr unsigned long kSharedReach = 1UL << 20;
  unsigned char* shared = nullptr;
  void (*touch)(long address, unsigned long bytes, Touch touch) = nullptr;
  void (*copy_async)(unsigned address, const void* from, int bytes, int bytes_to_read) = nullptr;
  void (*commit_copies)() = nullptr;
  void (*wait_for_copies)(int pending) = nullptr;

  unsigned short (*to_half)(float value, bool is_bf16) = nullptr;
  float (*from_f16)(unsigned short bits) = nullptr;
};

}  // namespace plait::fake_cuda
