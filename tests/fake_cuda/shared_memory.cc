#include "tests/fake_cuda/shared_memory.h"

#include <algorithm>
#include <cstring>
#include <new>

#include <absl/strings/str_cat.h>

#include "tests/fake_cuda/fault.h"

namespace plait::fake_cuda {
namespace {

constexpr unsigned kWarpSize = 32;
// Every float that it makes is a NaN.
constexpr int kRubbish = 0xff;

}  // namespace

// Nothing else lies within its reach, so every access there is meant for it.
SharedMemory::SharedMemory()
    : data_(static_cast<unsigned char*>(operator new(2 * Hooks::kSharedReach, std::align_val_t{16})) +
            Hooks::kSharedReach) {}

void SharedMemory::begin_block(unsigned bytes, unsigned threads) {
  size_ = bytes;
  bytes_.resize(std::max<size_t>(bytes_.size(), bytes));
  std::memset(data_, kRubbish, bytes);
  groups_.resize(threads, {{}});
  pass_barrier();
}

void SharedMemory::end_block() const {
  for (const auto& groups : groups_) {
    if (std::ranges::any_of(groups, [](const std::vector<Copy>& group) { return !group.empty(); }))
      fault("a block ends while an asynchronous copy is under way");
  }
}

bool SharedMemory::is_over(const Use& use, unsigned thread) const {
  const unsigned warp = thread / kWarpSize;
  return use.time < barrier_ ||
         (use.first / kWarpSize == warp && use.last / kWarpSize == warp && use.time < warp_barriers_[warp]);
}

void SharedMemory::touch(unsigned thread, long address, unsigned long bytes, Touch how) {
  if (address < 0 || address + bytes > size_)
    fault(absl::StrCat("byte ", address, " is outside the ", size_, " of shared memory"));
  const auto own = static_cast<uint16_t>(thread);
  for (Byte* byte = &bytes_[address]; bytes-- > 0; ++byte) {
    if (byte->is_awaited) fault("shared memory is used before the wait for its asynchronous copy");
    for (const Touch earlier : {Touch::read, Touch::write, Touch::atomic}) {
      const Use& use = byte->uses[static_cast<int>(earlier)];
      if ((earlier != how || how == Touch::write) && !is_over(use, thread) &&
          (use.first != own || use.last != own)) {
        fault(absl::StrCat("threads ", use.first != own ? use.first : use.last, " and ", own,
                           " race for byte ", address, " of shared memory"));
      }
    }
    Use& use = byte->uses[static_cast<int>(how)];
    use = is_over(use, thread) ? Use{clock_, own, own}
                               : Use{clock_, std::min(use.first, own), std::max(use.last, own)};
  }
}

void SharedMemory::copy_async(unsigned thread, unsigned address, const void* from, int bytes,
                              int bytes_to_read) {
  if (address % bytes != 0 || (bytes_to_read > 0 && reinterpret_cast<uintptr_t>(from) % bytes != 0))
    fault("an asynchronous copy is misaligned");
  touch(thread, address, bytes, Touch::write);
  Copy& copy = groups_[thread].back().emplace_back(Copy{address, bytes, {}});
  std::copy_n(static_cast<const unsigned char*>(from), bytes_to_read, copy.contents.begin());
  for (int k = 0; k < bytes; ++k) bytes_[address + k].is_awaited = true;
}

void SharedMemory::wait_for_copies(unsigned thread, int pending) {
  for (auto& groups = groups_[thread]; std::ssize(groups) - 1 > pending; groups.pop_front()) {
    for (const Copy& copy : groups.front()) {
      for (int k = 0; k < copy.bytes; ++k) bytes_[copy.address + k].is_awaited = false;
      touch(thread, copy.address, copy.bytes, Touch::write);
      std::copy_n(copy.contents.begin(), copy.bytes, data_ + copy.address);
    }
  }
}

}  // namespace plait::fake_cuda
