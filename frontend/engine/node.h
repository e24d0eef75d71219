// What a Tensor points to: a value that is stored in a buffer, or is pending as an op on other nodes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include <absl/container/inlined_vector.h>
#include <plait/tensor.h>

#include "frontend/record.h"
#include "ir/graph/graph.h"
#include "runtime/memory/buffer.h"
#include "runtime/memory/free_list.h"

namespace plait::detail {

// Where the elements of a strided view lie, as an eager library would have them.
struct Layout : runtime::Pooled<Layout> {
  Strides strides;
  int64_t byte_offset = 0;
  // Of a view that was taken of a pending value: the node that will have the buffer. Edges keep it alive.
  Node* base = nullptr;
};

enum class Form : uint8_t {
  input,      // stored from the start
  parameter,  // of a trace
  constant,
  scalar,
  iota,
  elementwise,
  reduce,
  scan,
  sort,
  affine,
  reshape,
  pad,
  concat,
  update,
  indexed,  // its op tells which of those that take positions from tensors
};

// Of a constant or a scalar.
struct Filling {
  ir::Literal value;
  ir::Literal exact;  // the number before it was rounded to the default float; else the same
};

struct Reduce {
  ir::Reduction reduction;  // fixed_order is set under a claim, and is never cleared
  KeepDims keep = KeepDims::no;
};

// Of a check of indices.
struct IndexLimit {
  Extent extent;
  std::string_view op;  // that the user called
};

// Of a view, of the region of its base that an update replaces, or of a look-up.
struct Affine : runtime::Pooled<Affine> {
  AffineView view;
};

// A pad with a second operand is filled with that, and has no border.
struct Pad : runtime::Pooled<Pad> {
  Shape before;
  Border border = Border::edge;
};

// Whether a value may come from a bad index: see update_guard.h.
enum class Doubt : uint8_t {
  none,
  deferred,  // only a kernel, or waiting for a GPU, can tell
  unexamined
};

// A handle for the engine's own use while it has nodes claimed: assigning to it evaluates nothing.
class Kept : public Tensor {
 public:
  Kept() = default;
  Kept(Tensor tensor) : Tensor(std::move(tensor)) {}
  Kept(const Kept&) = default;
  Kept(Kept&&) = default;
  ~Kept() = default;
  Kept& operator=(Kept other) noexcept;
};

// The same value as one of the default float, computed in f64: see recipes.h.
struct Recipe {
  Kept wide;
  int ops = 0;
  int64_t kept_bytes = 0;
};

class PileShare;

// What few nodes have. The first two of a stored node stand for its whole buffer, whatever its layout.
struct Extras : runtime::Pooled<Extras> {
  Recipe recipe;
  Kept last_good;                    // see update_guard.h
  std::shared_ptr<PileShare> share;  // while it is pending: see pile.h
};

// Handles and edges are counted apart, in the two halves of one word.
enum class Reference : uint64_t { edge = 1, handle = uint64_t{1} << 32 };

// A pending node's operands, history and extras belong to the thread that has its claim: see walk.h. All else
// is constant once it is recorded, but for the atomics and `buffer`, which is written once before `state`
// becomes kStored.
struct Node : runtime::Pooled<Node> {
  static constexpr uint64_t kUnclaimed = 0;
  static constexpr uint64_t kStored = ~uint64_t{0};

  Node(Form form, DType dtype, const Shape& shape, int64_t numel, Device device)
      : form(form), dtype(dtype), device(device), numel(numel), shape(shape) {}

  std::atomic<uint64_t> references = static_cast<uint64_t>(Reference::handle);
  std::atomic<uint64_t> state = kUnclaimed;

  Form form;
  DType dtype;
  ir::Op op = ir::Op::view;  // of an elementwise or an indexed node
  uint8_t evaluations = 0;   // how many have computed it and left it pending, up to the type's limit
  bool was_read = false;     // into a caller's memory
  // It depends on a parameter or a named extent, so it is never computed, and has no layout and no backlog.
  bool is_traced = false;
  bool is_default_float = false;            // an f32 that nobody asked for: see recipes.h
  bool follows_a_comparison = false;        // of default floats
  std::atomic<bool> gave_integers = false;  // it is of the default float, and went into a cast to an integer
  std::atomic<uint8_t> unrest = 0;          // see backlog.h
  std::atomic<Doubt> doubt = Doubt::none;
  uint8_t reach = 0;  // see pile.h
  Device device;
  std::atomic<uint32_t> backlog = 0;  // an estimate: see backlog.h
  uint32_t birth = 0;                 // by the clock of that estimate; if it is traced, its trace's number
  std::atomic<uint32_t> tape = 0;     // that watches it: see gradients/tape.h
  int64_t numel;                      // the word of an Extent
  Shape shape;
  absl::InlinedVector<Node*, 3> operands;
  std::variant<std::monostate, Filling, Reduce, ir::Concatenation, IndexLimit, ir::Scan, ir::Sorting,
               std::unique_ptr<const Affine>, std::unique_ptr<const Pad>>
      attributes;
  std::unique_ptr<const Layout> layout;  // null unless it is a strided view; the rest are row-major
  runtime::BufferRef buffer;
  std::unique_ptr<Extras> extras;
  Caller where;
  Caller defaulted_at;  // where the default float was taken, if that is known
  Node* next_dead = nullptr;

  Extras& own_extras() {
    if (extras == nullptr) extras = std::make_unique<Extras>();
    return *extras;
  }
  bool is_in_doubt() const { return doubt.load(std::memory_order_relaxed) != Doubt::none; }

  int rank() const { return static_cast<int>(shape.size()); }
  // Whether it is its first operand with some elements changed.
  bool is_update() const { return form == Form::update || ir::is_scatter(op); }
  int element_size() const { return ir::byte_size(static_cast<ir::DType>(dtype)); }
  size_t nbytes() const { return static_cast<size_t>(numel) * element_size(); }
  int64_t byte_offset() const { return layout == nullptr ? 0 : layout->byte_offset; }

  // The node that has, or will have, the buffer: itself, unless it is a view of a value that was pending.
  Node& owner() { return layout != nullptr && layout->base != nullptr ? *layout->base : *this; }
  const Node& owner() const { return const_cast<Node*>(this)->owner(); }

  bool has_handles() const {
    return references.load(std::memory_order_relaxed) >= static_cast<uint64_t>(Reference::handle);
  }
  bool has_only_one_handle() const {
    return references.load(std::memory_order_acquire) == static_cast<uint64_t>(Reference::handle);
  }
  // If those edges are all the caller's, no other thread uses the node, or can come to.
  bool has_only_edges(uint32_t count) const {
    return references.load(std::memory_order_acquire) == count * static_cast<uint64_t>(Reference::edge);
  }

  bool is_stored() const { return owner().state.load(std::memory_order_acquire) == kStored; }
  // Of the first element of a stored node that is not empty.
  const std::byte* address() const { return owner().buffer->data() + byte_offset(); }
};

inline void retain(Node* node, Reference kind) {
  node->references.fetch_add(static_cast<uint64_t>(kind), std::memory_order_relaxed);
}

// Returns whether that was the last. No other thread can add to a count that is all one's own, so then there
// is no need to write it.
inline bool drop_reference(Node* node, Reference kind) {
  const auto share = static_cast<uint64_t>(kind);
  return node->references.load(std::memory_order_acquire) == share ||
         node->references.fetch_sub(share, std::memory_order_acq_rel) == share;
}

// Deletes the node, and all that only it kept alive.
void destroy(Node* node);

inline void release(Node* node, Reference kind) {
  if (drop_reference(node, kind)) destroy(node);
}

// A storage handle's share of a buffer.
struct Buffer : runtime::Pooled<Buffer> {
  runtime::BufferRef reference;
};

struct TensorAccess {
  static Node* node(const Tensor& tensor) { return tensor.node_; }
  static void swap(Tensor& a, Tensor& b) { std::swap(a.node_, b.node_); }
  // Takes over the handle that a new node starts with.
  static Tensor wrap(Node* node) {
    Tensor tensor;
    tensor.node_ = node;
    return tensor;
  }

  static Tensor handle_to(Node* node) {
    retain(node, Reference::handle);
    return wrap(node);
  }

  static const Buffer* buffer(const Storage& storage) { return storage.buffer_; }
  static Storage wrap(runtime::BufferRef buffer) {
    Storage storage;
    storage.buffer_ = new Buffer{{}, std::move(buffer)};
    return storage;
  }
};

inline Kept& Kept::operator=(Kept other) noexcept {
  TensorAccess::swap(*this, other);
  return *this;
}

// Row-major at the buffer's start if `layout` is null.
Tensor make_stored(runtime::BufferRef buffer, DType dtype, const Shape& shape, Device device,
                   std::unique_ptr<const Layout> layout = nullptr);
Tensor make_stored_view(const Node& viewed, const Shape& shape, std::unique_ptr<const Layout> layout);

// A pending node that computes what `model` does, of other operands and perhaps in another dtype. It has no
// layout, is on no tape, and making it evaluates nothing, so it may be made while nodes are claimed.
Tensor make_like(const Node& model, DType dtype, std::span<Node* const> operands);
// On the same terms: what `view` shows of its buffer, if that held the elements of `whole` in row-major
// order.
Tensor laid_out_like(const Node& view, const Tensor& whole);

}  // namespace plait::detail
