#include "runtime/cuda/queue.h"

#include <limits>
#include <mutex>
#include <new>
#include <utility>

#include <absl/strings/str_cat.h>

#include "runtime/errors.h"
#include "runtime/fork.h"

namespace plait::runtime::cuda {
namespace {

Address address_of(const std::byte* memory) { return reinterpret_cast<uintptr_t>(memory); }

Result then_wait(Result queued, const Driver& driver, Stream stream) {
  return queued != kSuccess ? queued : driver.cuStreamSynchronize(stream);
}

Stream canonical(Stream stream) {
  return reinterpret_cast<uintptr_t>(stream) == kLegacyStream ? nullptr : stream;
}

bool is_from_capture(Result result) { return result == kCaptureUnsupported || result == kCaptureImplicit; }

// Asking does no harm to a capture, and most other calls would spoil it.
Result unless_captured(const Driver& driver, Stream stream) {
  int status = kNotCapturing;
  const Result result = driver.cuStreamIsCapturing(stream, &status);
  return result == kSuccess && status != kNotCapturing ? kCaptureUnsupported : result;
}

// What is queued on `later` from now on waits for what has been on `earlier`.
Result link(const Driver& driver, Stream earlier, Stream later) {
  if (canonical(earlier) == canonical(later)) return kSuccess;
  for (const Stream stream : {earlier, later}) {
    if (const Result obstacle = unless_captured(driver, canonical(stream)); obstacle != kSuccess)
      return obstacle;
  }
  Event earlier_work = nullptr;
  Result result = driver.cuEventCreate(&earlier_work, kEventWithoutTiming);
  if (result != kSuccess) return result;
  result = driver.cuEventRecord(earlier_work, canonical(earlier));
  if (result == kSuccess) result = driver.cuStreamWaitEvent(canonical(later), earlier_work, 0);
  driver.cuEventDestroy(earlier_work);
  return result;
}

}  // namespace

Queue::Queue(const Driver& driver, int device, int ordinal)
    : driver_(driver), ordinal_(ordinal), fork_generation_(fork_generation()) {
  driver.check(driver.cuDevicePrimaryCtxRetain(&context_, device), "opening the device");
  // A pool of its own, so that keeping memory across synchronisations changes nothing for other CUDA code.
  const Result result = in_context([&] {
    const PoolProperties properties{.device = device};
    uint64_t threshold = std::numeric_limits<uint64_t>::max();
    const Result made = driver.cuMemPoolCreate(&pool_, &properties);
    return made != kSuccess ? made : driver.cuMemPoolSetAttribute(pool_, kPoolReleaseThreshold, &threshold);
  });
  driver.check(result, "making a memory pool");
}

bool Queue::is_in_forked_child() const { return fork_generation() != fork_generation_; }

void Queue::refuse_forked_child() const {
  if (is_in_forked_child()) throw DeviceFailure(kNoCudaAfterFork);
}

// In any other mode, a capture of some other stream would forbid allocating and waiting, and be spoiled by
// them.
Result Queue::in_context(absl::FunctionRef<Result()> work) const {
  if (const Result pushed = driver_.cuCtxPushCurrent(context_); pushed != kSuccess) return pushed;
  int mode = kRelaxedCaptureMode;
  Result result = driver_.cuThreadExchangeStreamCaptureMode(&mode);
  if (result == kSuccess) {
    result = work();
    driver_.cuThreadExchangeStreamCaptureMode(&mode);
  }
  ContextHandle popped = nullptr;
  driver_.cuCtxPopCurrent(&popped);
  return result;
}

Result Queue::attempt(absl::FunctionRef<Result(const Driver&, Stream)> work) const {
  const std::shared_lock lock(stream_mutex_);
  return in_context([&] {
    const Result obstacle = unless_captured(driver_, stream_);
    return obstacle != kSuccess ? obstacle : work(driver_, stream_);
  });
}

void Queue::check(Result result, const char* doing) const {
  if (is_from_capture(result)) {
    throw DeviceFailure(
        absl::StrCat("a stream is being captured, which rules out ", doing,
                     ": evaluate before or after the capture, or capture an exported function"));
  }
  driver_.check(result, doing);
}

void Queue::submit(const char* doing, absl::FunctionRef<Result(const Driver&, Stream)> work) const {
  refuse_forked_child();
  check(attempt(work), doing);
}

bool Queue::try_clean_up(const Cleanup& cleanup) const noexcept {
  if (!is_in_forked_child() && is_from_capture(attempt(cleanup.work))) return false;
  if (cleanup.finish) cleanup.finish();
  return true;
}

// None overtakes one that is postponed: a free may count on the wait before it.
void Queue::clean_up(std::function<Result(const Driver&, Stream)> work,
                     std::function<void()> finish) const noexcept {
  Cleanup cleanup{std::move(work), std::move(finish)};
  if ((!has_postponed_ || is_in_forked_child()) && try_clean_up(cleanup)) return;
  const std::scoped_lock lock(postponed_mutex_);
  try {
    postponed_.push_back(std::move(cleanup));
    has_postponed_ = true;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a leak is all that is left
  }
}

void Queue::catch_up() const noexcept {
  if (!has_postponed_ || is_in_forked_child()) return;
  std::unique_lock lock(postponed_mutex_);
  if (std::exchange(is_catching_up_, true)) return;
  while (!postponed_.empty()) {
    // Other threads only append, which moves no element.
    Cleanup& first = postponed_.front();
    lock.unlock();
    const bool is_done = try_clean_up(first);
    if (is_done) first = {};  // What it holds may ask for another clean-up.
    lock.lock();
    if (!is_done) break;
    postponed_.pop_front();
  }
  has_postponed_ = !postponed_.empty();
  is_catching_up_ = false;
}

Stream Queue::stream() const {
  refuse_forked_child();
  const std::shared_lock lock(stream_mutex_);
  return stream_;
}

void Queue::use_stream(Stream stream) {
  refuse_forked_child();
  if (reinterpret_cast<uintptr_t>(stream) == kPerThreadStream)
    throw DeviceFailure("the per-thread default stream cannot order the work of several threads");
  catch_up();
  const std::scoped_lock lock(stream_mutex_);
  if (stream == stream_) return;
  check(in_context([&] { return link(driver_, stream_, stream); }), "changing streams");
  stream_ = stream;
}

void Queue::precede(Stream other) const {
  refuse_forked_child();
  const std::shared_lock lock(stream_mutex_);
  check(in_context([&] { return link(driver_, stream_, other); }), "ordering streams");
}

void Queue::follow(Stream other) const {
  refuse_forked_child();
  const std::shared_lock lock(stream_mutex_);
  check(in_context([&] { return link(driver_, other, stream_); }), "ordering streams");
}

void Queue::outlast(Stream other) const noexcept {
  clean_up([other](const Driver& driver, Stream own) {
    return canonical(own) == canonical(other) ? kSuccess : driver.cuCtxSynchronize();
  });
}

void Queue::synchronize() const {
  catch_up();
  submit("waiting for the device",
         [](const Driver& driver, Stream stream) { return driver.cuStreamSynchronize(stream); });
}

bool Queue::is_being_captured() const {
  refuse_forked_child();
  return is_from_capture(attempt([](const Driver&, Stream) { return kSuccess; }));
}

// Frees that are still queued count only once the stream has reached them.
Result Queue::trim_pool(Stream stream) const {
  const Result waited = driver_.cuStreamSynchronize(stream);
  return waited != kSuccess ? waited : driver_.cuMemPoolTrimTo(pool_, 0);
}

void Queue::check_reach(const void* memory) const {
  refuse_forked_child();
  unsigned type = 0, is_managed = 0;
  int owner = ordinal_;
  const Result result = in_context([&] {
    const auto ask = [&](void* answer, int attribute) {
      return driver_.cuPointerGetAttribute(answer, attribute, reinterpret_cast<uintptr_t>(memory));
    };
    Result asked = ask(&type, kPointerMemoryType);
    if (asked != kSuccess || type != kDeviceMemory) return asked;
    asked = ask(&is_managed, kPointerIsManaged);
    return asked != kSuccess || is_managed != 0 ? asked : ask(&owner, kPointerDeviceOrdinal);
  });
  if (result == kInvalidValue) throw DeviceFailure("the address is not of memory that CUDA allocated");
  driver_.check(result, "asking about memory");
  if (owner != ordinal_)
    throw DeviceFailure(absl::StrCat("the address is of memory on cuda:", owner, ", not on cuda:", ordinal_));
}

std::byte* Queue::allocate(size_t bytes) const {
  refuse_forked_child();
  Address address = 0;
  const Result result = attempt([&](const Driver& driver, Stream stream) {
    const Result first = driver.cuMemAllocFromPoolAsync(&address, bytes, pool_, stream);
    if (first != kOutOfMemory) return first;
    const Result trimmed = trim_pool(stream);
    return trimmed != kSuccess ? trimmed : driver.cuMemAllocFromPoolAsync(&address, bytes, pool_, stream);
  });
  if (result == kOutOfMemory) throw OutOfMemory(bytes, OutOfMemory::Place::device);
  check(result, "allocating");
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void Queue::free(std::byte* memory) const noexcept {
  clean_up([memory](const Driver& driver, Stream stream) {
    return driver.cuMemFreeAsync(address_of(memory), stream);
  });
}

void Queue::release_pooled_memory() const noexcept {
  clean_up([this](const Driver&, Stream stream) { return trim_pool(stream); });
  catch_up();
}

void Queue::download(std::span<std::byte> host, const std::byte* device) const {
  submit("copying from the device", [&](const Driver& driver, Stream stream) {
    return then_wait(driver.cuMemcpyDtoHAsync(host.data(), address_of(device), host.size(), stream), driver,
                     stream);
  });
}

// The driver may read page-locked memory long after it returns.
void Queue::upload(std::byte* device, std::span<const std::byte> host) const {
  submit("copying to the device", [&](const Driver& driver, Stream stream) {
    return then_wait(driver.cuMemcpyHtoDAsync(address_of(device), host.data(), host.size(), stream), driver,
                     stream);
  });
}

void Queue::fetch(std::byte* device, const Queue& peer, std::span<const std::byte> source) const {
  peer.synchronize();
  submit("copying between devices", [&](const Driver& driver, Stream stream) {
    const Result queued = driver.cuMemcpyPeerAsync(address_of(device), context_, address_of(source.data()),
                                                   peer.context_, source.size(), stream);
    return then_wait(queued, driver, stream);
  });
}

}  // namespace plait::runtime::cuda
