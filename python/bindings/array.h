// Python's Tensor: a handle that can be written, and that shares its writes with its views.
//
// A C++ tensor is a value, so a Python view remembers how it was taken of its base, and is taken again after
// each write. Between a write and its next use it holds no tensor, and so keeps no update from being in
// place. The GIL guards everything here.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <plait/binding.h>

namespace plait::python {

namespace nb = nanobind;

// While one lives, its thread is inside a trace.
class TraceScope {
 public:
  TraceScope();
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope();

  // Each has a number of its own. Outside all it is 0.
  static uint32_t current() { return open_count == 0 ? 0 : innermost; }
  // Throws if the value is traced, and this thread is outside all traces.
  static void check_assigned(const Operand& value);

 private:
  static inline constinit thread_local uint32_t innermost = 0;
  static inline int open_count = 0;  // on all threads, and quicker to read

  uint32_t outer_ = innermost;
};

// The way from a base to a view.
struct Route {
  // A path cannot say where a tensor's value points, so each index with one is a stop on the way.
  struct Stop {
    detail::ViewPath path;
    std::vector<Index> indices;
  };
  std::vector<Stop> stops;
  detail::ViewPath path;  // from the last of them
};

// How a view was taken of its base, or of another view. Most views are read once and dropped, so their steps
// are merged into a route only when that is needed.
struct ViewStep {
  virtual ~ViewStep() = default;
  virtual Tensor take(const Tensor& x) const = 0;

  std::shared_ptr<ViewStep> previous;
  int unmerged_count = 1;
  std::optional<Route> route;  // up to and with this step
};

// `take` makes only views of its argument, and holds no tensor.
template <class Take>
std::shared_ptr<ViewStep> make_view_step(Take take) {
  struct Taking final : ViewStep {
    explicit Taking(Take&& given) : function(std::move(given)) {}
    Tensor take(const Tensor& x) const override { return function(x); }
    Take function;
  };
  return std::make_shared<Taking>(std::move(take));
}

class Array;
using ArrayObject = nb::typed<nb::object, Array>;

class Array {
 public:
  using Change = std::function<void(Tensor&)>;
  enum class Access : uint8_t { write, read_only };

  explicit Array(Tensor value);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array();

  // Null if the object is of another type.
  static Array* in(nb::handle object) noexcept;
  static ArrayObject make(Tensor value);
  // One element of a tensor. As with NumPy's scalars, += gives a new one, and so changes no other name for
  // it.
  static ArrayObject make_element(Tensor value);
  bool is_element() const { return is_element_; }
  // For `empty`, whose elements are all to be assigned: if it has the default float, it becomes f64 when that
  // is assigned into it.
  static ArrayObject make_unfilled(Tensor value);
  static ArrayObject make_read_only(Tensor value);

  // The reference lasts as long as this does. In a view, it holds nothing after the next write.
  const Tensor& value() {
    if (!value_.defined()) replay();
    return value_;
  }

  // The second is for a result that is already recorded.
  ArrayObject view(std::shared_ptr<ViewStep> step, Access access = Access::write);
  ArrayObject adopt(Tensor result, std::shared_ptr<ViewStep> step, Access access = Access::write);
  // A view, if NumPy's would be one. Otherwise it is a copy if `may_copy`, and else an error.
  ArrayObject reshaped(const Shape& shape, bool may_copy, Caller caller);
  // The view at indices of which some are integer tensors of rank 0.
  ArrayObject view_at(std::vector<Index> indices, Tensor result);

  // Both leave every tensor as it was if they throw. `change` rebinds its argument, as += does. It may not
  // refer to another Array's value, which the write may drop.
  void set(std::span<const Index> indices, const Operand& value);
  void update(const Change& change, Caller caller);
  // Writes all the elements. `value` has the same shape and dtype. A base evaluates nothing, however much is
  // pending behind it.
  void replace(Tensor value, Caller caller);
  // Throws as a write would.
  void check_writable() const;
  // The same for a base and all its views.
  const void* base_identity() const { return family_ != nullptr ? static_cast<const void*>(family_) : this; }

  // Whether `other` is this one's view at those indices, so that assigning it there would change nothing.
  bool has_view(std::span<const Index> indices, Array& other);
  // Whether it was written, or one of its views was.
  bool was_written() const { return was_written_; }
  // The same for `replace`, which optimizers use.
  bool was_replaced() const { return was_replaced_; }
  // Whether `update` would do nothing but call `change` on `own_value`.
  bool stands_alone() const { return family_ == nullptr && !is_read_only_ && TraceScope::current() == 0; }
  Tensor& own_value() { return value_; }

 private:
  struct Family;

  Route route();
  void replay();
  void keep(Tensor replayed);
  void write(const Change& change);
  void leave_family();
  void become_base() noexcept;

  Tensor value_;
  Family* family_ = nullptr;                // null if it neither is nor has a view
  std::shared_ptr<ViewStep> step_;          // null in a base
  size_t slot_ = 0;                         // of a view that holds a tensor, in its family's list
  uint32_t trace_ = TraceScope::current();  // in which its base was made
  bool is_read_only_ = false;
  bool is_element_ = false;
  bool was_written_ = false;
  bool was_replaced_ = false;
  bool was_unfilled_ = false;  // of its base
};

}  // namespace plait::python
