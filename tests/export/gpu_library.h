// Loads a library that was exported for CUDA into this process, and calls it on the first device.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <plait/plait.h>

#include "runtime/cuda/driver.h"

namespace plait::export_test {

inline constexpr Device kGpu{Device::Kind::cuda, 0};

inline uint64_t address_of(const Tensor& x) {
  return x.numel() == 0 ? 0 : reinterpret_cast<uintptr_t>(x.storage().data()) + x.byte_offset();
}

// Device memory that the export may write.
inline Tensor scribbled(const Shape& shape, DType dtype) { return ones(shape, dtype).to(kGpu); }

// Every parameter is a word, and both ABIs let a caller pass more of those than the callee takes.
class Library {
 public:
  using Words = std::vector<uint64_t>;

  // The suffix names an entry point, if it has several.
  Library(const std::filesystem::path& folder, const std::string& name, const std::string& suffix = "")
      : name_(name + suffix), handle_(dlopen((folder / ("lib" + name + ".so")).c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }

  // The pitches follow the sizes, where the function for the workspace ignores them.
  int call(const Tensors& arrays, const Words& sizes) const {
    const Tensor workspace = scribbled({invoke(name_ + "_workspace_bytes", sizes) + 1}, u8);
    Words words;
    for (const Tensor& array : arrays) words.push_back(address_of(array));
    words.insert(words.end(), sizes.begin(), sizes.end());
    words.insert(words.end(), {address_of(workspace) + 1, reinterpret_cast<uintptr_t>(cuda_stream(kGpu))});
    return static_cast<int>(invoke(name_, words));
  }

  // For a function with no sizes: what it returns, and then what its check of indices does.
  std::pair<int, int> call_and_check(const Tensors& arrays) const {
    const Tensor workspace = scribbled({invoke(name_ + "_workspace_bytes", {}) + 1}, u8);
    const Words last = {address_of(workspace) + 1, reinterpret_cast<uintptr_t>(cuda_stream(kGpu))};
    Words words;
    for (const Tensor& array : arrays) words.push_back(address_of(array));
    words.insert(words.end(), last.begin(), last.end());
    const auto status = static_cast<int>(invoke(name_, words));
    return {status, static_cast<int>(invoke(name_ + "_check_indices", last))};
  }

  uint64_t invoke(const std::string& symbol, Words w) const {
    if (w.size() > kMaxWords) throw std::length_error("an exported function has too many parameters");
    w.resize(kMaxWords);
    return [&]<size_t... k>(std::index_sequence<k...>) {
      return reinterpret_cast<uint64_t (*)(decltype(k)...)>(dlsym(handle_, symbol.c_str()))(w[k]...);
    }(std::make_index_sequence<kMaxWords>());
  }

 private:
  static constexpr size_t kMaxWords = 64;

  std::string name_;
  void* handle_;
};

// Makes the device's primary context current, as a caller of the CUDA runtime has it.
class CurrentContext {
 public:
  CurrentContext() {
    driver_.check(driver_.cuDevicePrimaryCtxRetain(&context_, 0), "retaining the context");
    driver_.check(driver_.cuCtxPushCurrent(context_), "pushing the context");
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() { driver_.cuCtxPopCurrent(&context_); }

 private:
  runtime::cuda::Driver driver_ = runtime::cuda::load_driver();
  runtime::cuda::ContextHandle context_ = nullptr;
};

}  // namespace plait::export_test
