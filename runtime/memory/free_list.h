// Per-thread free lists, so that the warm path does not call malloc.
#pragma once

#include <cstddef>
#include <new>

#include "runtime/memory/poison.h"
#include "runtime/per_thread.h"

namespace plait::runtime {

// A stack of unused blocks, linked through their first bytes.
class FreeList {
 public:
  size_t size() const { return size_; }
  bool empty() const { return top_ == nullptr; }

  void push(void* block) {
    top_ = new (block) Link{top_};
    ++size_;
  }
  const void* top() const { return top_; }
  void* pop() {
    Link* block = top_;
    top_ = block->next;
    --size_;
    return block;
  }

 private:
  struct Link {
    Link* next;
  };
  Link* top_ = nullptr;
  size_t size_ = 0;
};

// A base class that makes `new T` and `delete` use the calling thread's free list. Any thread may delete any
// T.
template <class T>
class Pooled {
 public:
  static void* operator new(size_t bytes) {
    FreeList& unused = PerThread<Pool>::get().unused;
    if (unused.empty()) return ::operator new(bytes);
    void* const object = unused.pop();
    // A loop frees a thousand nodes at once, so the next one has left the first cache by the time it is used.
    if (const auto* next = static_cast<const char*>(unused.top())) {
      for (size_t offset = 0; offset < sizeof(T); offset += kCacheLine) __builtin_prefetch(next + offset, 1);
      __builtin_prefetch(next + sizeof(T) - 1, 1);
    }
    return object;
  }
  static void operator delete(void* object) {
    Pool* pool = PerThread<Pool>::find();
    if (pool != nullptr && pool->unused.size() < kMaxUnused) {
      pool->unused.push(object);
    } else {
      ::operator delete(object);
    }
  }

 private:
  static constexpr size_t kCacheLine = 64;
  // Pooling is off under AddressSanitizer, because reusing an object at once would hide a use after free.
  static constexpr size_t kMaxUnused = kSanitizesAddresses ? 0 : 8192;

  struct Pool {
    FreeList unused;
    ~Pool() {
      while (!unused.empty()) ::operator delete(unused.pop());
    }
  };
};

}  // namespace plait::runtime
