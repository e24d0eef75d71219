// A libcuda.so.1 for machines with no GPU. It has the driver's rules about contexts, streams and versions.
#include "tests/fake_cuda/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "ir/target.h"
#include "tests/fake_cuda/control.h"
#include "tests/fake_cuda/fault.h"
#include "tests/fake_cuda/graphs.h"
#include "tests/fake_cuda/hooks.h"
#include "tests/fake_cuda/host_module.h"
#include "tests/fake_cuda/image.h"
#include "tests/fake_cuda/memory.h"

namespace plait::fake_cuda {
namespace {

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kNotInitialized = 3, kNoDevice = 100, kInvalidImage = 200,
              kInvalidContext = 201, kNoBinaryForGpu = 209, kInvalidHandle = 400, kNotFound = 500,
              kUnsupportedInCapture = 900, kCaptureInvalidated = 901, kCaptureImplicit = 906;
constexpr int kRelaxedMode = 2;

struct Stream {
  std::deque<std::function<void()>> queue;
  size_t done = 0;
  bool is_blocking = true;

  struct Capture {
    size_t first;  // Its operations are those submitted since then.
    bool is_spoiled = false;
  };
  std::optional<Capture> capture;

  size_t submitted() const { return done + queue.size(); }
  void run_until(size_t count) {
    while (done < count) {
      const std::function<void()> operation = std::move(queue.front());
      queue.pop_front();
      ++done;
      operation();
    }
  }
};

struct Event {
  Stream* stream = nullptr;
  size_t position = 0;
};

// It stands for the primary context and the pool too.
struct Device {
  int index = 0;
  Stream default_stream;
  size_t reserved_bytes = 0;  // in use, or freed and not yet trimmed
  size_t freed_bytes = 0;
};

struct Module;
struct Function {
  const Module* module;
  const HostKernel* kernel;
  std::map<int, unsigned> allowed_shared_bytes = {};  // by device, where it has been raised
};
struct Module {
  Module(const Image& loaded, Device* owner)
      : image(loaded), code(image.source, image.architecture), device(owner) {}
  Image image;
  HostModule code;
  Device* device;  // null for a library, which serves every context that can run it
  std::deque<Function> functions;
  mutable int queued_launches = 0;
  std::shared_ptr<bool> life = std::make_shared<bool>();  // for graphs, which do not keep it loaded
};

struct State {
  std::mutex mutex;
  Machine machine;
  bool is_initialized = false;
  std::map<int, Device> devices;
  std::deque<Stream> streams;
  DeviceMemory memory;
  std::deque<std::string> calls;
  std::map<std::string, int> failures;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// Plain data, because plait frees memory in destructors that run after those of thread-local objects.
struct ContextStack {
  std::array<Device*, 8> devices;
  size_t depth;
};
constinit thread_local ContextStack contexts{};
constinit thread_local int own_capture_mode = 0;

Device& current() { return *contexts.devices.at(contexts.depth - 1); }
Stream& stream_of(Stream* handle) { return handle != nullptr ? *handle : current().default_stream; }

enum class Needs : uint8_t { nothing, initialization, context };

int call(const char* name, Needs needs, const std::function<int()>& body) {
  constexpr size_t kMaxRecorded = 1000;
  const std::scoped_lock lock(state().mutex);
  state().calls.emplace_back(name);
  if (state().calls.size() > kMaxRecorded) state().calls.pop_front();
  if (const auto failure = state().failures.extract(name)) return failure.mapped();
  if (needs != Needs::nothing && !state().is_initialized) return kNotInitialized;
  return needs == Needs::context && contexts.depth == 0 ? kInvalidContext : body();
}

template <class T>
int give(const char* name, Needs needs, T* out, T value) {
  return call(name, needs, [&] {
    *out = value;
    return 0;
  });
}

// A call that conflicts with a capture fails, and spoils the capture. Returns whether there was one.
bool spoil_captures(const std::function<bool(const Stream&)>& conflicts) {
  bool has_conflict = false;
  for (Stream& stream : state().streams) {
    if (stream.capture && conflicts(stream)) has_conflict = stream.capture->is_spoiled = true;
  }
  return has_conflict;
}

enum class InCapture : uint8_t {
  is_recorded,
  allocates_or_frees,  // It is unsafe beside a capture of any stream.
  waits,               // So is this, and it can never be recorded.
  links_streams,       // The fake has no captures of several streams.
};

// The error for a call on the stream, or 0.
int capture_conflict(Stream* handle, InCapture use) {
  if (handle == nullptr && spoil_captures(&Stream::is_blocking)) return kCaptureImplicit;
  if (auto& capture = stream_of(handle).capture) {
    if (capture->is_spoiled) return kCaptureInvalidated;
    capture->is_spoiled = use == InCapture::waits || use == InCapture::links_streams;
    return capture->is_spoiled ? kUnsupportedInCapture : 0;
  }
  const bool is_unsafe = use == InCapture::allocates_or_frees || use == InCapture::waits;
  return is_unsafe && own_capture_mode != kRelaxedMode && spoil_captures([](const Stream&) { return true; })
             ? kUnsupportedInCapture
             : 0;
}

int enqueue(const char* name, Stream* stream, std::function<void(Device&)> operation,
            InCapture use = InCapture::is_recorded) {
  return call(name, Needs::context, [&] {
    if (const int conflict = capture_conflict(stream, use)) return conflict;
    // A graph can free only what it has allocated, and the fake's graphs own no memory.
    if (use == InCapture::allocates_or_frees && stream_of(stream).capture) return kInvalidValue;
    stream_of(stream).queue.emplace_back([operation, device = &current()] { operation(*device); });
    return 0;
  });
}

int init(unsigned /*flags*/) {
  return call("cuInit", Needs::nothing, [] {
    if (machine().architectures.empty()) return kNoDevice;
    for (int index = 0; index < std::ssize(machine().architectures); ++index)
      state().devices[index].index = index;
    state().is_initialized = true;
    return 0;
  });
}

int error_name(int result, const char** name) {
  *name = result == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr;
  return *name != nullptr ? 0 : kInvalidValue;
}

int error_string(int /*result*/, const char** text) {
  *text = "a kernel touched memory that is not there";
  return 0;
}

int device_count(int* count) {
  return give("cuDeviceGetCount", Needs::initialization, count,
              static_cast<int>(machine().architectures.size()));
}

int device_get(int* device, int ordinal) {
  return give("cuDeviceGet", Needs::initialization, device, ordinal);
}

int device_attribute(int* value, int attribute, int device) {
  const int architecture = machine().architectures.at(device);
  const ir::Target usual = ir::gpu_target("sm_" + std::to_string(architecture));
  std::map<int, int> values = machine().attributes;
  values.insert({{5, machine().max_blocks},
                 {16, usual.multiprocessors},
                 {39, usual.multiprocessor.threads},
                 {75, architecture / 10},
                 {76, architecture % 10},
                 {81, static_cast<int>(usual.multiprocessor.shared_bytes)},
                 {82, usual.multiprocessor.registers},
                 {106, usual.multiprocessor.blocks},
                 {115, machine().has_memory_pools}});
  return give("cuDeviceGetAttribute", Needs::initialization, value, values.at(attribute));
}

int retain_context(Device** context, int device) {
  return give("cuDevicePrimaryCtxRetain", Needs::initialization, context, &state().devices.at(device));
}

int push_context(Device* context) {
  contexts.devices.at(contexts.depth++) = context;
  return 0;
}

int pop_context(Device** context) {
  *context = contexts.devices.at(--contexts.depth);
  return 0;
}

int context_device(int* device) {
  return call("cuCtxGetDevice", Needs::context, [&] {
    *device = current().index;
    return 0;
  });
}

int pointer_attribute(int* value, int attribute, uint64_t address) {
  constexpr int kMemoryType = 2, kIsManaged = 8, kDeviceOrdinal = 9, kOnDevice = 2;
  return call("cuPointerGetAttribute", Needs::initialization, [&] {
    const std::optional<int> device = state().memory.device_of(address);
    if (!device) return kInvalidValue;
    const std::map<int, int> values = {
        {kMemoryType, kOnDevice}, {kIsManaged, *device == kManaged}, {kDeviceOrdinal, std::max(*device, 0)}};
    *value = values.at(attribute);
    return 0;
  });
}

int create_pool(Device** pool, const int* properties) {
  if (properties[0] != 1 || properties[2] != 1) return kInvalidValue;
  return give("cuMemPoolCreate", Needs::context, pool, &state().devices.at(properties[3]));
}

int set_pool_attribute(Device* /*pool*/, int attribute, const uint64_t* /*value*/) {
  return call("cuMemPoolSetAttribute", Needs::context, [&] { return attribute == 4 ? 0 : kInvalidValue; });
}

int trim_pool(Device* pool, size_t /*keep*/) {
  return call("cuMemPoolTrimTo", Needs::context, [&] {
    pool->reserved_bytes -= std::exchange(pool->freed_bytes, 0);
    return 0;
  });
}

// This pool is as fragmented as can be: it reuses nothing until it is trimmed.
int allocate(uint64_t* address, size_t bytes, Device* pool, Stream* stream) {
  return call("cuMemAllocFromPoolAsync", Needs::context, [&] {
    if (const int conflict = capture_conflict(stream, InCapture::allocates_or_frees)) return conflict;
    if (stream_of(stream).capture) fault("memory is allocated in a capture, so it belongs to the graph");
    if (bytes == 0 || pool != &current()) return kInvalidValue;
    if (pool->reserved_bytes + bytes > machine().memory_bytes) return kOutOfMemory;
    *address = state().memory.allocate(bytes, pool->index);
    if (*address == 0) return kOutOfMemory;
    pool->reserved_bytes += bytes;
    return 0;
  });
}

int free_async(uint64_t address, Stream* stream) {
  return enqueue(
      "cuMemFreeAsync", stream, [=](Device& device) { device.freed_bytes += state().memory.free(address); },
      InCapture::allocates_or_frees);
}

int allocate_now(uint64_t* address, size_t bytes) {
  return call("cuMemAlloc", Needs::context, [&] {
    if (bytes == 0) return kInvalidValue;
    *address = state().memory.allocate(bytes, current().index);
    return *address == 0 ? kOutOfMemory : 0;
  });
}

// It does not wait, so a queued kernel that uses the memory faults.
int free_at_once(uint64_t address) {
  return call("cuMemFree", Needs::context, [&] {
    state().memory.free(address);
    return 0;
  });
}

int upload(uint64_t to, const void* from, size_t bytes, Stream* stream) {
  return enqueue("cuMemcpyHtoDAsync", stream, [=](Device& device) {
    std::memcpy(state().memory.on_host(to, bytes, device.index), from, bytes);
  });
}

int download(void* to, uint64_t from, size_t bytes, Stream* stream) {
  return enqueue("cuMemcpyDtoHAsync", stream, [=](Device& device) {
    std::memcpy(to, state().memory.on_host(from, bytes, device.index), bytes);
  });
}

int set_bytes(uint64_t to, unsigned char value, size_t bytes, Stream* stream) {
  return enqueue("cuMemsetD8Async", stream, [=](Device& device) {
    std::memset(state().memory.on_host(to, bytes, device.index), value, bytes);
  });
}

int copy_on_device(uint64_t to, uint64_t from, size_t bytes, Stream* stream) {
  return enqueue("cuMemcpyDtoDAsync", stream, [=](Device& device) {
    const DeviceMemory& memory = state().memory;
    std::memcpy(memory.on_host(to, bytes, device.index), memory.on_host(from, bytes, device.index), bytes);
  });
}

int copy_peer(uint64_t to, Device* target, uint64_t from, Device* source, size_t bytes, Stream* stream) {
  return enqueue("cuMemcpyPeerAsync", stream, [=](Device&) {
    const DeviceMemory& memory = state().memory;
    std::memcpy(memory.on_host(to, bytes, target->index), memory.on_host(from, bytes, source->index), bytes);
  });
}

int synchronize(Stream* stream) {
  return call("cuStreamSynchronize", Needs::context, [&] {
    if (const int conflict = capture_conflict(stream, InCapture::waits)) return conflict;
    stream_of(stream).run_until(stream_of(stream).submitted());
    return 0;
  });
}

int synchronize_context() {
  return call("cuCtxSynchronize", Needs::context, [&] {
    if (spoil_captures([](const Stream&) { return true; })) return kUnsupportedInCapture;
    for (Stream& stream : state().streams) stream.run_until(stream.submitted());
    stream_of(nullptr).run_until(stream_of(nullptr).submitted());
    return 0;
  });
}

int capture_status(Stream* stream, int* status) {
  const std::scoped_lock lock(state().mutex);
  if (contexts.depth == 0) return kInvalidContext;
  const auto blocks_default_stream = [](const Stream& other) { return other.capture && other.is_blocking; };
  if (stream == nullptr && std::ranges::any_of(state().streams, blocks_default_stream))
    return kCaptureImplicit;
  const auto& capture = stream_of(stream).capture;
  *status = !capture ? 0 : capture->is_spoiled ? 2 : 1;
  return 0;
}

int exchange_capture_mode(int* mode) {
  if (*mode < 0 || *mode > kRelaxedMode) return kInvalidValue;
  std::swap(*mode, own_capture_mode);
  return 0;
}

int wait_event(Stream* stream, Event* event, unsigned /*flags*/) {
  return enqueue(
      "cuStreamWaitEvent", stream,
      [recorded = *event](Device&) { recorded.stream->run_until(recorded.position); },
      InCapture::links_streams);
}

int create_event(Event** event, unsigned /*flags*/) {
  return call("cuEventCreate", Needs::context, [&] {
    *event = new Event;
    return 0;
  });
}

int record_event(Event* event, Stream* stream) {
  return call("cuEventRecord", Needs::context, [&] {
    if (const int conflict = capture_conflict(stream, InCapture::links_streams)) return conflict;
    *event = {&stream_of(stream), stream_of(stream).submitted()};
    return 0;
  });
}

int destroy_event(Event* event) {
  return call("cuEventDestroy", Needs::context, [&] {
    delete event;
    return 0;
  });
}

bool runs_on_current_device(const Image& image) {
  const int own = machine().architectures[current().index];
  return image.architecture <= own && (!image.is_cubin || image.architecture / 10 == own / 10);
}

// The host's compiler runs outside the lock, so that a plan's kernels load side by side.
int load_module(Module** module, const char* bytes) {
  const std::optional<Image> image = Image::decode(bytes);
  const int result = call("cuModuleLoadData", Needs::context, [&] {
    if (!image) return kInvalidImage;
    return runs_on_current_device(*image) ? 0 : kNoBinaryForGpu;
  });
  if (result == 0 && image) *module = new Module(*image, &current());
  return result;
}

int load_library(Module** library, const char* bytes, void* /*options*/, void** /*values*/,
                 unsigned jit_count, void* /*options*/, void** /*values*/, unsigned library_count) {
  if (jit_count + library_count != 0) fault("the fake driver has no options for libraries");
  const std::optional<Image> image = Image::decode(bytes);
  const int result =
      call("cuLibraryLoadData", Needs::initialization, [&] { return image ? 0 : kInvalidImage; });
  if (result == 0 && image) *library = new Module(*image, nullptr);
  return result;
}

int get_global(uint64_t* address, size_t* /*bytes*/, Module* library, const char* name) {
  return call("cuLibraryGetGlobal", Needs::context, [&] {
    if (!runs_on_current_device(library->image)) return kNoBinaryForGpu;
    const void* variable = library->code.find_variable(name);
    *address = reinterpret_cast<uintptr_t>(variable) ^ kDeviceTag;
    return variable != nullptr ? 0 : kNotFound;
  });
}

int get_function(Function** function, Module* module, const char* name) {
  return call("cuModuleGetFunction", Needs::context, [&] {
    const HostKernel* kernel = module->code.find(name);
    if (kernel == nullptr) return kNotFound;
    *function = &module->functions.emplace_back(Function{module, kernel});
    return 0;
  });
}

int allow_shared_bytes(Function* function, int attribute, int bytes, int device) {
  constexpr int kMaxDynamicSharedBytes = 8;
  if (attribute != kMaxDynamicSharedBytes) fault("the fake driver has no other attribute of a kernel");
  // The least that any device of the generation has.
  if (bytes > (machine().architectures.at(device) >= 80 ? 99 : 64) << 10) return kInvalidValue;
  function->allowed_shared_bytes[device] = bytes;
  return 0;
}

int set_function_attribute(Function* function, int attribute, int value) {
  return call("cuFuncSetAttribute", Needs::context,
              [&] { return allow_shared_bytes(function, attribute, value, current().index); });
}

int set_kernel_attribute(int attribute, int value, Function* kernel, int device) {
  return call("cuKernelSetAttribute", Needs::initialization,
              [&] { return allow_shared_bytes(kernel, attribute, value, device); });
}

int unload_module(Module* module) {
  return call("cuModuleUnload", Needs::context, [&] {
    if (module->queued_launches > 0) fault("a module is unloaded while its kernel is queued");
    delete module;
    return 0;
  });
}

int launch(Function* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned lanes,
           unsigned rows, unsigned block_z, unsigned shared_bytes, Stream* stream, void** arguments,
           void** extra) {
  return call("cuLaunchKernel", Needs::context, [&] {
    if (const int conflict = capture_conflict(stream, InCapture::is_recorded)) return conflict;
    KernelLaunch copied;
    const int refusal = copy_launch({function, blocks, grid_y, grid_z, lanes, rows, block_z, shared_bytes,
                                     arguments, extra, nullptr, nullptr},
                                    copied);
    if (refusal == 0) copied.enqueue(stream);
    return refusal;
  });
}

std::map<std::string, void*> entry_points() {
  return {entry("cuInit", init),
          entry("cuGetErrorName", error_name),
          entry("cuGetErrorString", error_string),
          entry("cuDeviceGetCount", device_count),
          entry("cuDeviceGet", device_get),
          entry("cuDeviceGetAttribute", device_attribute),
          entry("cuDevicePrimaryCtxRetain", retain_context),
          entry("cuCtxPushCurrent", push_context),
          entry("cuCtxPopCurrent", pop_context),
          entry("cuCtxGetDevice", context_device),
          entry("cuPointerGetAttribute", pointer_attribute),
          entry("cuMemPoolCreate", create_pool),
          entry("cuMemPoolSetAttribute", set_pool_attribute),
          entry("cuMemPoolTrimTo", trim_pool),
          entry("cuMemAllocFromPoolAsync", allocate),
          entry("cuMemFreeAsync", free_async),
          entry("cuMemAlloc", allocate_now),
          entry("cuMemFree", free_at_once),
          entry("cuMemcpyHtoDAsync", upload),
          entry("cuMemcpyDtoHAsync", download),
          entry("cuMemsetD8Async", set_bytes),
          entry("cuMemcpyDtoDAsync", copy_on_device),
          entry("cuMemcpyPeerAsync", copy_peer),
          entry("cuStreamSynchronize", synchronize),
          entry("cuCtxSynchronize", synchronize_context),
          entry("cuStreamIsCapturing", capture_status),
          entry("cuThreadExchangeStreamCaptureMode", exchange_capture_mode),
          entry("cuStreamWaitEvent", wait_event),
          entry("cuEventCreate", create_event),
          entry("cuEventRecord", record_event),
          entry("cuEventDestroy", destroy_event),
          entry("cuModuleLoadData", load_module),
          entry("cuModuleGetFunction", get_function),
          entry("cuFuncSetAttribute", set_function_attribute),
          entry("cuKernelSetAttribute", set_kernel_attribute),
          entry("cuModuleUnload", unload_module),
          entry("cuLibraryLoadData", load_library),
          entry("cuLibraryGetKernel", get_function),
          entry("cuLibraryGetGlobal", get_global),
          entry("cuLibraryUnload", unload_module),
          entry("cuLaunchKernel", launch)};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): the driver's names
extern "C" int cuDriverGetVersion(int* version) {
  return give("cuDriverGetVersion", Needs::nothing, version, machine().driver_version);
}

// As the real one does, it succeeds for a name that it does not know.
extern "C" int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t /*flags*/,
                                   int* /*status*/) {
  if (version != 12000) fault("the fake driver has the prototypes of CUDA 12.0 only");
  std::map<std::string, void*> functions = entry_points();
  functions.merge(graph_entry_points());
  functions.erase(machine().missing_function);
  *function = functions[name];
  return 0;
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

int library_call(const char* name, const std::function<int(int device)>& body) {
  return call(name, Needs::context, [&] { return body(current().index); });
}

void enqueue_work(void* stream, std::function<void()> work) {
  stream_of(static_cast<Stream*>(stream)).queue.push_back(std::move(work));
}

bool is_capturing(void* stream) { return stream_of(static_cast<Stream*>(stream)).capture.has_value(); }

int copy_launch(const KernelParameters& parameters, KernelLaunch& launch) {
  if (parameters.function == nullptr || parameters.extra != nullptr) return kInvalidValue;
  const HostKernel* kernel = static_cast<Function*>(parameters.function)->kernel;
  const Module* module = static_cast<Function*>(parameters.function)->module;
  if (module->device != nullptr && module->device != &current()) return kInvalidHandle;
  if (!runs_on_current_device(module->image)) return kNoBinaryForGpu;
  const unsigned blocks = parameters.grid_x;
  const Position block{parameters.block_x, parameters.block_y};
  if (blocks == 0 || std::cmp_greater(blocks, machine().max_blocks) ||
      parameters.grid_y * parameters.grid_z * parameters.block_z != 1 || block.x * block.y == 0 ||
      block.x * block.y > std::min(kernel->max_threads, 1024U) ||
      (kernel->arity > 0 && parameters.arguments == nullptr))
    return kInvalidValue;
  const unsigned shared_bytes = parameters.shared_bytes;
  const auto& allowed = static_cast<Function*>(parameters.function)->allowed_shared_bytes;
  if (shared_bytes > (allowed.contains(current().index) ? allowed.at(current().index) : 48 << 10))
    return kInvalidValue;
  std::vector<uint64_t> words(kernel->arity);
  for (int index = 0; index < kernel->arity; ++index)
    std::memcpy(&words[index], parameters.arguments[index], sizeof(uint64_t));
  launch.device = current().index;
  launch.enqueue = [=, life = std::weak_ptr(module->life)](void* stream) {
    if (life.expired()) fault("a graph is launched after a module of its own was unloaded");
    ++module->queued_launches;
    enqueue_work(stream, [=] {
      kernel->launch(blocks, block, shared_bytes, words);
      --module->queued_launches;
    });
  };
  return 0;
}

// A module's variables are in the library that the host's compiler made of it.
std::byte* on_host(const void* address, size_t bytes, int device) {
  const auto word = reinterpret_cast<uintptr_t>(address);
  auto* variable = reinterpret_cast<std::byte*>(word ^ kDeviceTag);  // NOLINT(performance-no-int-to-ptr)
  Dl_info module;
  return dladdr(variable, &module) != 0 ? variable : state().memory.on_host(word, bytes, device);
}

Machine& machine() { return state().machine; }

std::vector<std::string> take_calls() {
  const std::deque<std::string> calls = std::exchange(state().calls, {});
  return {calls.begin(), calls.end()};
}

void fail_next(const std::string& function, int result) { state().failures[function] = result; }

size_t queued_on(int device, void* stream) {
  return (stream != nullptr ? *static_cast<Stream*>(stream) : state().devices.at(device).default_stream)
      .queue.size();
}

size_t live_bytes() { return state().memory.live_bytes(); }
size_t pushed_contexts() { return contexts.depth; }
int capture_mode() { return own_capture_mode; }

void* create_stream(bool is_blocking) {
  Stream& stream = state().streams.emplace_back();
  stream.is_blocking = is_blocking;
  return &stream;
}

void begin_capture(void* handle) {
  Stream& stream = *static_cast<Stream*>(handle);
  stream.capture = Stream::Capture{stream.submitted()};
}

std::optional<size_t> end_capture(void* handle) {
  Stream& stream = *static_cast<Stream*>(handle);
  const Stream::Capture capture = std::exchange(stream.capture, std::nullopt).value();
  return capture.is_spoiled ? std::nullopt : std::optional(stream.submitted() - capture.first);
}

void* allocate_with(const void* contents, size_t bytes, int device) {
  const uint64_t address = state().memory.allocate(bytes, device);
  if (contents != nullptr) std::memcpy(state().memory.on_host(address, bytes, device), contents, bytes);
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void free_now(void* memory) { state().memory.free(reinterpret_cast<uintptr_t>(memory)); }

}  // namespace plait::fake_cuda
