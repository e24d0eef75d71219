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
    return unused.empty() ? ::operator new(bytes) : unused.pop();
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
