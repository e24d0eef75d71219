// One device's stream, on which all of plait's work for that device stands in order, and the memory pool that
// follows it. With one order, memory can be freed and reused while kernels that read it are still queued.
//
// No work goes to a stream that other code is capturing into a graph. It would not run then, and the graph
// would keep addresses that plait goes on to reuse.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <span>

#include <absl/functional/function_ref.h>

#include "runtime/cuda/driver.h"

namespace plait::runtime::cuda {

// Safe on any number of threads at once. Its functions throw DeviceFailure unless they are noexcept.
class Queue {
 public:
  // Shares the device's primary context, for good.
  Queue(const Driver& driver, int device, int ordinal);

  // Runs `work` with the context current on this thread, and leaves the thread's own as it was. It refuses
  // if the stream is being captured.
  void submit(const char* doing, absl::FunctionRef<Result(const Driver&, Stream)> work) const;
  // For destructors: submits `work`, and then calls `finish`, if there is one, under no lock. During a
  // capture, both are kept for `catch_up`. Any other failure that matters is sticky, and shows at the next
  // call.
  void clean_up(std::function<Result(const Driver&, Stream)> work,
                std::function<void()> finish = {}) const noexcept;
  // Does the clean-ups that were kept, in their order, unless the capture goes on. The caller holds no lock,
  // since a `finish` may be the user's code.
  void catch_up() const noexcept;

  Stream stream() const;
  // Later work goes to `stream`, and waits there for the earlier.
  void use_stream(Stream stream);
  // The later work of one stream waits for the earlier work of the other. The host does not.
  void precede(Stream other) const;
  void follow(Stream other) const;
  // As follow, for a stream that may have been destroyed: unless it is this one, it waits for the device.
  void outlast(Stream other) const noexcept;
  void synchronize() const;
  bool is_being_captured() const;
  // If so, nothing reaches the driver.
  bool is_in_forked_child() const;

  // Refuses memory that the driver does not know, or that another device owns: a kernel that touched it would
  // ruin the context. Managed memory and the host's page-locked memory belong to no device.
  void check_reach(const void* memory) const;

  // Throws OutOfMemory too.
  std::byte* allocate(size_t bytes) const;
  void free(std::byte* memory) const noexcept;
  void release_pooled_memory() const noexcept;

  // These return when the source has been read.
  void download(std::span<std::byte> host, const std::byte* device) const;
  void upload(std::byte* device, std::span<const std::byte> host) const;
  void fetch(std::byte* device, const Queue& peer, std::span<const std::byte> source) const;

 private:
  struct Cleanup {
    std::function<Result(const Driver&, Stream)> work;
    std::function<void()> finish;
  };

  Result in_context(absl::FunctionRef<Result()> work) const;
  Result attempt(absl::FunctionRef<Result(const Driver&, Stream)> work) const;
  // Returns false if a capture is in the way.
  bool try_clean_up(const Cleanup& cleanup) const noexcept;
  void check(Result result, const char* doing) const;
  Result trim_pool(Stream stream) const;
  void refuse_forked_child() const;

  const Driver& driver_;
  int ordinal_;
  uint32_t fork_generation_;
  ContextHandle context_ = nullptr;
  Pool pool_ = nullptr;
  mutable std::shared_mutex stream_mutex_;  // held exclusively only to change streams
  Stream stream_ = nullptr;

  mutable std::mutex postponed_mutex_;
  mutable std::deque<Cleanup> postponed_;
  mutable std::atomic<bool> has_postponed_ = false;  // until the last of them has finished
  mutable bool is_catching_up_ = false;
};

}  // namespace plait::runtime::cuda
