#include "python/bindings/array.h"

#include <optional>

#include <plait/creation.h>
#include <plait/elementwise.h>

#include "python/bindings/place.h"

namespace plait::python {

using detail::ViewPath;

namespace {

// Bounds the depth of the recursion that merges steps, and of the one that frees them.
constexpr int kMaxUnmergedSteps = 8;
// A base of fewer bytes is not worth a copy to let go of.
constexpr size_t kLeastPinned = size_t{1} << 14;

const Route& merge(ViewStep& step, const Tensor& base) {
  if (step.route) return *step.route;
  Route route = step.previous != nullptr ? merge(*step.previous, base) : Route{{}, ViewPath(base)};
  route.path = route.path.then([&](const Tensor& x) { return step.take(x); });
  step.previous = nullptr;
  step.unmerged_count = 0;
  return step.route.emplace(std::move(route));
}

Tensor replay_along(const Route& route, const Tensor& start, size_t first_stop = 0) {
  if (first_stop == route.stops.size()) return route.path.replay(start, here());
  const Route::Stop& stop = route.stops[first_stop];
  return replay_along(route, stop.path.replay(start, here())[stop.indices], first_stop + 1);
}

// Gives `change` what the route's path starts from, and carries its new value back.
void write_along(const Route& route, Tensor& start, const Array::Change& change, size_t first_stop = 0) {
  if (first_stop == route.stops.size()) return change(start);
  const Route::Stop& stop = route.stops[first_stop];
  Tensor part = stop.path.replay(start, here())[stop.indices];
  write_along(route, part, change, first_stop + 1);
  stop.path.set(start, stop.indices, {part, here()});
}

}  // namespace

TraceScope::TraceScope() {
  static uint32_t count = 0;
  innermost = ++count;
  ++open_count;
}

TraceScope::~TraceScope() {
  innermost = outer_;
  --open_count;
}

void TraceScope::check_assigned(const Operand& value) {
  if (current() == 0 && value.tensor() != nullptr && value.tensor()->is_traced())
    throw std::runtime_error("a traced value is assigned outside its trace, or on another thread");
}

// A base and its views. The last of them deletes it.
struct Array::Family {
  Array* base;
  std::unique_ptr<Array> orphan;  // the base, once Python has dropped it
  size_t member_count = 1;
  std::vector<Array*> replayed;  // the views that hold a tensor
};

Array::Array(Tensor value) : value_(std::move(value)) {}

Array::~Array() {
  if (family_ != nullptr) leave_family();
}

Array* Array::in(nb::handle object) noexcept {
  static const PyObject* const type = nb::type<Array>().ptr();  // which is final
  return object.type().ptr() == type && nb::inst_ready(object) ? nb::inst_ptr<Array>(object) : nullptr;
}

ArrayObject Array::make(Tensor value) {
  static const nb::handle type = nb::type<Array>();
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Array>(object)) Array(std::move(value));
  nb::inst_mark_ready(object);
  return object;
}

ArrayObject Array::make_element(Tensor value) {
  ArrayObject object = make(std::move(value));
  nb::inst_ptr<Array>(object)->is_element_ = true;
  return object;
}

ArrayObject Array::make_unfilled(Tensor value) {
  ArrayObject object = make(std::move(value));
  nb::inst_ptr<Array>(object)->was_unfilled_ = true;
  return object;
}

ArrayObject Array::make_read_only(Tensor value) {
  ArrayObject object = make(std::move(value));
  nb::inst_ptr<Array>(object)->is_read_only_ = true;
  return object;
}

ArrayObject Array::view(std::shared_ptr<ViewStep> step, Access access) {
  Tensor result = step->take(value());
  return adopt(std::move(result), std::move(step), access);
}

ArrayObject Array::reshaped(const Shape& shape, bool may_copy, Caller caller) {
  const auto take = [shape, caller](const Tensor& x) { return x.reshape(shape, caller); };
  Tensor result = take(value());
  // A part of complex numbers is contiguous wherever they lie.
  const bool has_own_layout =
      step_ != nullptr && !value_.is_traced() && value_.dtype() == family_->base->value_.dtype();
  const bool is_view =
      step_ == nullptr || (has_own_layout && value_.is_contiguous()) || route().path.then(take).is_strided();
  if (is_view) return adopt(std::move(result), make_view_step(take));
  if (!may_copy) throw nb::value_error("this reshape takes a copy, and copy is False");
  return make(std::move(result));
}

ArrayObject Array::view_at(std::vector<Index> indices, Tensor result) {
  Route longer = route();
  longer.stops.push_back({std::exchange(longer.path, ViewPath(result)), std::move(indices)});
  std::shared_ptr<ViewStep> step = make_view_step(std::identity());
  step->route = std::move(longer);
  return adopt(std::move(result), std::move(step));
}

ArrayObject Array::adopt(Tensor result, std::shared_ptr<ViewStep> step, Access access) {
  if (step_ != nullptr && !step->route) {
    if (step_->unmerged_count == kMaxUnmergedSteps) merge(*step_, family_->base->value_);
    step->previous = step_;
    step->unmerged_count = step_->unmerged_count + 1;
  }
  ArrayObject object = make({});
  if (family_ == nullptr) family_ = new Family{this};
  Array& member = *nb::inst_ptr<Array>(object);
  member.family_ = family_;
  ++family_->member_count;
  member.step_ = std::move(step);
  member.trace_ = trace_;
  member.was_unfilled_ = was_unfilled_;
  member.is_read_only_ = is_read_only_ || access == Access::read_only;
  member.keep(std::move(result));
  return object;
}

Route Array::route() {
  return step_ != nullptr ? merge(*step_, family_->base->value_) : Route{{}, ViewPath(value_)};
}

void Array::replay() {
  keep(replay_along(route(), family_->base->value_));
  if (family_->member_count == 1) become_base();
}

void Array::keep(Tensor replayed) {
  slot_ = family_->replayed.size();
  family_->replayed.push_back(this);
  value_ = std::move(replayed);
}

void Array::set(std::span<const Index> indices, const Operand& value) {
  const Operand own = value;  // NOLINT(performance-unnecessary-copy-initialization): it keeps the tensor
  TraceScope::check_assigned(value);
  const std::optional<Route> way = step_ != nullptr ? std::optional(route()) : none;
  const auto assign = [&](Tensor& base) {
    if (!way) return base.set(indices, own.lend());
    write_along(*way, base, [&](Tensor& start) { way->path.set(start, indices, own.lend()); });
  };
  const bool may_widen = was_unfilled_ && own.tensor() != nullptr &&
                         (own.tensor()->dtype() == f64 || own.tensor()->dtype() == c128);
  write([&](Tensor& base) {
    if (!may_widen || !detail::has_default_float(base)) return assign(base);
    // Unlike a cast, this throws if the elements so far cannot be computed in f64.
    Tensor wide = Operand(base, own.caller()) * ones({}, f64, base.device(), own.caller());
    assign(wide);
    base = std::move(wide);
  });
}

void Array::update(const Change& change, Caller caller) {
  value();  // which may make this a base
  if (step_ == nullptr) return write(change);
  Tensor changed = value_;
  const Route way = route();
  write([&](Tensor& base) {
    change(changed);
    write_along(way, base, [&](Tensor& start) { way.path.replace(start, changed, caller); });
  });
}

void Array::replace(Tensor value, Caller caller) {
  update([&](Tensor& own) { own = std::move(value); }, caller);
  (family_ != nullptr ? family_->base : this)->was_replaced_ = true;
}

void Array::check_writable() const {
  if (is_read_only_)
    throw nb::value_error(
        "a result of broadcast_to, diagonal or unfold is read-only, as is the imag of a real tensor: write "
        "to a copy");
  if (TraceScope::current() != 0 && trace_ != TraceScope::current()) {
    throw std::runtime_error(
        "a tensor from outside the trace is updated, which no call or iteration would do again: make that "
        "tensor a "
        "parameter and a result, or a part of the loop's state, or write to a copy");
  }
}

void Array::write(const Change& change) {
  check_writable();
  Array& base = family_ != nullptr ? *family_->base : *this;
  if (family_ != nullptr) {
    for (Array* view : family_->replayed) const Tensor dropped = std::move(view->value_);
    family_->replayed.clear();
  }
  change(base.value_);
  base.was_written_ = true;
}

bool Array::has_view(std::span<const Index> indices, Array& other) {
  if (other.step_ == nullptr || other.family_ != family_ || is_read_only_) return false;
  const Route own = route(), theirs = other.route();
  return own.stops.empty() && theirs.stops.empty() &&
         own.path.then([&](const Tensor& x) { return x[indices]; }) == theirs.path;
}

void Array::leave_family() {
  Family* const family = std::exchange(family_, nullptr);
  if (--family->member_count == 0) return delete family;
  if (step_ == nullptr) {
    family->orphan = std::make_unique<Array>(std::move(value_));
    family->base = family->orphan.get();
  } else if (value_.defined()) {
    family->replayed[slot_] = family->replayed.back();
    family->replayed[slot_]->slot_ = slot_;
    family->replayed.pop_back();
  }
  if (family->member_count == 1 && !family->replayed.empty()) family->replayed.front()->become_base();
}

// For a view that is the last of its family: no other can see its writes, so it can let go of the base. One
// whose reshapes may be copies keeps its route, which tells which are.
void Array::become_base() noexcept try {
  if (value_.is_traced() || (value_.ndim() > 1 && !value_.is_contiguous())) return;
  // A view would pin all of the base, where a copy is a small result like any other.
  const Tensor& base = family_->base->value_;
  Tensor own = value_.nbytes() <= base.nbytes() / 4 && value_.shares_storage_with(base) &&
                       base.nbytes() >= kLeastPinned
                   ? positive({value_, here()})
                   : value_;
  step_ = nullptr;
  delete std::exchange(family_, nullptr);
  value_ = std::move(own);
} catch (const std::exception&) {
  return;  // it stays a view
}

}  // namespace plait::python
