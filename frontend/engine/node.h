// A node is what a Tensor points to. It is either materialized, which means that its elements are in a
// buffer, or pending, which means that it is an op on other nodes. The manual says "stored" for materialized.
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

#include "frontend/engine/siblings.h"
#include "frontend/record.h"
#include "ir/graph/graph.h"
#include "runtime/memory/buffer.h"
#include "runtime/memory/free_list.h"

namespace plait::detail {

// Where the elements of a strided view lie, as an eager library would have them.
struct Layout : runtime::Pooled<Layout> {
  Strides strides;
  int64_t byte_offset = 0;
  // For a view of a value that was pending, this is the node that will own the buffer. The view's chain of
  // operands keeps it alive.
  Node* base = nullptr;
};

enum class Form : uint8_t {
  input,      // materialized from the start
  parameter,  // an argument of a function that is being traced
  constant,
  scalar,
  iota,
  elementwise,
  reduce,
  scan,
  sort,
  fourier,
  affine,
  reshape,
  pad,
  concat,
  update,
  indexed,  // an op that takes positions from tensors; Node::op says which
  control,  // a loop or a cond, as Node::op says: see regions/control.h
  linalg,   // It has several results too. Its own dtype is its operands', so that a default float passes
            // through.
  result,   // of a control or a linalg node
};

// The value of a constant or a scalar.
struct Filling {
  ir::Literal value;
  ir::Literal exact;  // The number before it was rounded to the default float, or else the same as `value`.
};

struct Reduce {
  ir::Reduction reduction;  // Its fixed_order is set only while the node is claimed, and is never cleared.
  KeepDims keep = KeepDims::no;
};

// The attributes of a check_index node.
struct IndexLimit {
  Extent extent;
  std::string_view op;  // The name of the public op, for the error message.
};

// What a node checks: see Node::is_check.
using CheckSubject = std::variant<IndexLimit, ir::LinalgRoutine>;

// The index mapping of a view, of a look-up, or of the region that an update replaces.
struct Affine : runtime::Pooled<Affine> {
  AffineView view;
};

// If a pad has a second operand, that is its fill value, and `border` is unused.
struct Pad : runtime::Pooled<Pad> {
  Shape before;
  Border border = Border::edge;
};

// Whether a value may come from a bad index or a bad matrix: see update_guard.h.
enum class Doubt : uint8_t {
  none,
  deferred,  // Finding out takes a kernel launch, or waiting for a GPU.
  unexamined
};

// For the laziness policy: whether the last cut of a backlog left a node pending.
enum class LeftByCut : uint8_t {
  no,
  yes,
  as_next_steps  // It is in the first two steps after the cut.
};

// The graph that computes a value of the default float in f64: see recipes.h.
struct Recipe {
  Tensor wide;
  int ops = 0;
  int64_t kept_bytes = 0;
};

namespace laziness {
class MemoryCharge;
}

struct NotedRule;

// Fields that few nodes need. In a materialized node, `recipe` and `last_good` describe the whole buffer,
// whatever part of it the node's layout shows.
struct Extras : runtime::Pooled<Extras> {
  Recipe recipe;
  Tensor last_good;  // see update_guard.h
  // The laziness policy sets this in a small pending result.
  std::shared_ptr<laziness::MemoryCharge> memory_charge;
  std::shared_ptr<const NotedRule> rule;  // of a traced node: see gradients/noted_rule.h
};

// A reference to a node is a handle, from a Tensor, or an edge, from a consumer. The two are counted
// separately, in the halves of one word.
enum class Reference : uint64_t { edge = 1, handle = uint64_t{1} << 32 };

// Only the thread that has claimed a pending node may use its `operands`, `evaluations`, `was_read`,
// `left_by_cut` and `extras`: see graph_walk.h. The other fields are constant once the node is recorded,
// except for the atomics and `buffer`, which is written once before `state` becomes kMaterialized.
struct Node : runtime::Pooled<Node> {
  static constexpr uint64_t kUnclaimed = 0;
  static constexpr uint64_t kMaterialized = ~uint64_t{0};

  Node(Form form, DType dtype, const Shape& shape, int64_t numel, Device device)
      : form(form), dtype(dtype), device(device), numel(numel), shape(shape) {}

  std::atomic<uint64_t> references = static_cast<uint64_t>(Reference::handle);
  std::atomic<uint64_t> state = kUnclaimed;

  Form form;
  DType dtype;
  ir::Op op = ir::Op::view;  // of an elementwise, an indexed or a control node
  uint8_t evaluations = 0;   // How many evaluations have computed it and left it pending. It saturates.
  bool was_read = false;     // It has been computed into a caller's memory.
  // A traced node depends on a parameter or a named extent. It is never computed, and has no layout and no
  // backlog.
  bool is_traced = false;
  bool is_default_float = false;            // It is f32 only because no dtype was given: see recipes.h.
  bool follows_a_comparison = false;        // It depends on a comparison of default floats.
  std::atomic<bool> gave_integers = false;  // It is a default float that has gone into a cast to an integer.
  // These four are for the laziness policy. See laziness/latest_values.h for the last.
  bool is_in_whole_expression = false;
  bool unpacks = false;
  LeftByCut left_by_cut = LeftByCut::no;
  std::atomic<bool> is_latest_value = false;
  std::atomic<Doubt> doubt = Doubt::none;
  // For the laziness policy: the bit width of the size of the largest value that it keeps alive.
  uint8_t retained_log2 = 0;
  Device device;
  std::atomic<uint32_t> backlog = 0;  // For the laziness policy: the estimated weight of its backlog.
  // The laziness policy's clock when the node was created. In a traced node, it is the trace's number.
  uint32_t birth = 0;
  std::atomic<uint32_t> tape = 0;  // The number of the tape that watches it, or 0: see gradients/tape.h.
  int64_t numel;                   // An Extent in its encoded form, so in a trace it may stand for a name.
  // The fields that every walk reads come first, so that it touches few cache lines.
  std::unique_ptr<const Layout> layout;  // Null for a row-major node that is not a strided view.
  absl::InlinedVector<Node*, 3> operands;
  Caller where;
  Shape shape;
  std::variant<std::monostate, Filling, Reduce, ir::Concatenation, IndexLimit, ir::Scan, ir::Sorting,
               ir::Fourier, ir::Linalg, std::unique_ptr<const Affine>, std::unique_ptr<const Pad>,
               std::shared_ptr<const Control>, std::unique_ptr<const ResultOf>>
      attributes;
  runtime::BufferRef buffer;
  std::unique_ptr<Extras> extras;
  Caller defaulted_at;  // The source location that chose the default float, if it is known.
  Node* next_dead = nullptr;

  Extras& own_extras() {
    if (extras == nullptr) extras = std::make_unique<Extras>();
    return *extras;
  }
  void count_evaluation() { evaluations += int{evaluations < UINT8_MAX}; }
  bool is_in_doubt() const { return doubt.load(std::memory_order_relaxed) != Doubt::none; }

  int rank() const { return static_cast<int>(shape.size()); }
  // Whether its only consumers are result nodes.
  bool has_results() const { return form == Form::control || form == Form::linalg; }
  // Whether it marks a status word itself, for a bad index or a bad matrix.
  bool is_check() const {
    return op == ir::Op::check_index || (form == Form::linalg && std::get<ir::Linalg>(attributes).word);
  }
  // Whether it is its first operand with some elements changed.
  bool is_update() const { return form == Form::update || ir::is_scatter(op); }
  int element_size() const { return ir::byte_size(static_cast<ir::DType>(dtype)); }
  int element_alignment() const { return ir::byte_size(ir::part_dtype(static_cast<ir::DType>(dtype))); }
  size_t nbytes() const { return static_cast<size_t>(numel) * element_size(); }
  int64_t byte_offset() const { return layout == nullptr ? 0 : layout->byte_offset; }

  // Returns the node that has or will have the buffer. That is this node, unless it is a view of a value that
  // was pending when the view was taken.
  Node& owner() { return layout != nullptr && layout->base != nullptr ? *layout->base : *this; }
  const Node& owner() const { return const_cast<Node*>(this)->owner(); }

  bool has_handles() const {
    return references.load(std::memory_order_relaxed) >= static_cast<uint64_t>(Reference::handle);
  }
  bool has_only_one_handle() const {
    return references.load(std::memory_order_acquire) == static_cast<uint64_t>(Reference::handle);
  }
  // Whether the node's only references are `count` edges. If the caller accounts for all of those, no other
  // thread can reach the node.
  bool has_only_edges(uint32_t count) const {
    return references.load(std::memory_order_acquire) == count * static_cast<uint64_t>(Reference::edge);
  }

  bool is_materialized() const { return owner().state.load(std::memory_order_acquire) == kMaterialized; }
  // Returns the address of the first element. The node must be materialized and not empty.
  const std::byte* address() const { return owner().buffer->data() + byte_offset(); }
};

inline CheckSubject subject_of(const Node& check) {
  if (check.form == Form::linalg) return std::get<ir::Linalg>(check.attributes).routine;
  return std::get<IndexLimit>(check.attributes);
}

inline void retain(Node* node, Reference kind) {
  node->references.fetch_add(static_cast<uint64_t>(kind), std::memory_order_relaxed);
}

// Returns whether that was the last reference. If the caller has the only one, no other thread can add
// another, so the atomic write is skipped. A result is the exception, since its siblings can find it.
inline bool drop_reference(Node* node, Reference kind) {
  const auto share = static_cast<uint64_t>(kind);
  return (node->references.load(std::memory_order_acquire) == share && node->form != Form::result) ||
         node->references.fetch_sub(share, std::memory_order_acq_rel) == share;
}

// Deletes the node, and all that only it kept alive.
void destroy(Node* node);

inline void release(Node* node, Reference kind) {
  if (drop_reference(node, kind)) destroy(node);
}

// What a public Storage points to: one reference to a buffer.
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

// Returns a materialized tensor. If `layout` is null, it is row-major and starts at the start of the buffer.
Tensor make_stored(runtime::BufferRef buffer, DType dtype, const Shape& shape, Device device,
                   std::unique_ptr<const Layout> layout = nullptr);
Tensor make_stored_view(const Node& viewed, const Shape& shape, std::unique_ptr<const Layout> layout);

// Returns a pending node with the op and attributes of `model`, but with these operands and this dtype. The
// node has no layout and is on no tape. This never evaluates, so it may be called while nodes are claimed.
Tensor make_like(const Node& model, DType dtype, std::span<Node* const> operands);
// Returns the elements that `view` would show if its buffer held `whole` in row-major order. Like make_like,
// it may be called while nodes are claimed.
Tensor laid_out_like(const Node& view, const Tensor& whole);

}  // namespace plait::detail
