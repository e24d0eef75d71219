// Storage, and tensors over memory that already holds their elements.
#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include <plait/binding.h>
#include <plait/creation.h>
#include <plait/storage.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/graph_walk.h"
#include "frontend/engine/node.h"
#include "frontend/engine/strides.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::TensorAccess;

const runtime::BufferRef& buffer_of(const Storage& storage, const Call& call) {
  const detail::Buffer* buffer = TensorAccess::buffer(storage);
  if (buffer == nullptr) call.fail<Error>("the storage holds nothing: it was moved from");
  return buffer->reference;
}

// Whether every element of a layout that is not empty lies in the first `size` bytes.
bool lies_inside(const Shape& shape, const Strides& strides, DType dtype, size_t byte_offset, size_t size) {
  const std::optional<detail::Reach> reach =
      detail::reach_of(shape, strides, ir::byte_size(detail::to_ir(dtype)));
  return reach && byte_offset <= size && std::cmp_less_equal(-reach->begin, byte_offset) &&
         std::cmp_less_equal(reach->end, size - byte_offset);
}

}  // namespace

Storage Storage::borrow(const void* data, size_t nbytes, std::function<void()> release, Device device,
                        Caller caller) {
  const Call call{"Storage::borrow", caller};
  call.check_device(device);
  if (data == nullptr && nbytes != 0) call.fail<Error>("the address of ", nbytes, " bytes is null");
  if (!std::in_range<int64_t>(nbytes)) call.fail<ShapeError>(nbytes, " bytes do not fit in 63 bits");
  return detail::with_public_errors(call, [&] {
    return TensorAccess::wrap(detail::backend_of(device).borrow(data, nbytes, std::move(release)));
  });
}

Storage::Storage(const Storage& other)
    : buffer_(other.buffer_ == nullptr ? nullptr : new detail::Buffer(*other.buffer_)) {}

Storage::Storage(Storage&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}

Storage& Storage::operator=(Storage other) noexcept {
  std::swap(buffer_, other.buffer_);
  return *this;
}

Storage::~Storage() { delete buffer_; }

size_t Storage::nbytes() const { return buffer_of(*this, {"nbytes", Caller()})->size(); }

Device Storage::device() const { return detail::device_of(*buffer_of(*this, {"device", Caller()})); }

const void* Storage::data() const { return buffer_of(*this, {"data", Caller()})->data(); }

Tensor detail::adopt(void* data, size_t count, DType dtype, Shape shape, std::function<void()> release,
                     Caller caller) {
  const Call call{"from_vector", caller};
  return with_public_errors(call, [&] {
    // Adopt the memory first, so that it is released if the shape is refused.
    runtime::BufferRef buffer =
        runtime::Buffer::adopt(data, count * ir::byte_size(to_ir(dtype)), std::move(release));
    const int64_t wanted = call.check_shape(shape, dtype).value(caller);
    if (std::cmp_not_equal(count, wanted)) {
      call.fail<ShapeError>("the shape ", describe(shape), " has ", wanted, " elements, and the vector has ",
                            count);
    }
    return make_stored(std::move(buffer), dtype, shape, cpu);
  });
}

bool detail::reads_borrowed_memory(const Tensor& x) {
  Node* const root = TensorAccess::node(x);
  ScopedGraphWalk walk;
  walk.start({&root, 1});
  return std::ranges::any_of(walk.entries(), [](const GraphWalk::Entry& entry) {
    return entry.is_input && entry.node->owner().buffer->origin() == runtime::Buffer::Origin::borrowed;
  });
}

Tensor from_bytes(std::span<const std::byte> bytes, Shape shape, DType dtype, Caller caller) {
  const Call call{"from_bytes", caller};
  const int64_t count = call.check_shape(shape, dtype).value(caller);
  const int64_t wanted = count * ir::byte_size(detail::to_ir(dtype));
  if (std::cmp_not_equal(bytes.size(), wanted)) {
    call.fail<ShapeError>(describe(dtype), describe(shape), " takes ", wanted, " bytes, not ", bytes.size());
  }
  return detail::with_public_errors(call, [&] {
    runtime::BufferRef buffer = runtime::Buffer::allocate(bytes.size());
    if (!bytes.empty()) std::memcpy(buffer->mutable_data(), bytes.data(), bytes.size());
    return detail::make_stored(std::move(buffer), dtype, shape, cpu);
  });
}

Tensor from_storage(Storage storage, DType dtype, Shape shape, std::optional<Strides> strides,
                    size_t byte_offset, Caller caller) {
  const Call call{"from_storage", caller};
  const runtime::BufferRef& buffer = buffer_of(storage, call);
  const bool is_empty = call.check_shape(shape, dtype).value(caller) == 0;
  Strides steps = strides ? *std::move(strides) : detail::row_major_strides(shape);
  detail::check_rank_of_strides(call, shape, steps);
  if (!std::in_range<int64_t>(byte_offset) ||
      (!is_empty && !lies_inside(shape, steps, dtype, byte_offset, buffer->size()))) {
    call.fail<ShapeError>(describe(dtype), describe(shape), " with strides ", describe(steps), " at byte ",
                          byte_offset, " does not lie inside a storage of ", buffer->size(), " bytes");
  }
  return detail::with_public_errors(call, [&] {
    detail::Layout layout{{}, std::move(steps), static_cast<int64_t>(byte_offset)};
    return detail::make_stored(buffer, dtype, shape, detail::device_of(*buffer),
                               std::make_unique<detail::Layout>(std::move(layout)));
  });
}

Tensor borrow(const void* first, DType dtype, const Shape& shape, const Strides& strides,
              std::function<void()> release, Caller caller) {
  const Call call{"borrow", caller};
  call.check_shape(shape, dtype).value(caller);
  const detail::Reach reach = detail::checked_reach(call, first, dtype, shape, strides);
  Storage storage = Storage::borrow(static_cast<const std::byte*>(first) + reach.begin,
                                    reach.end - reach.begin, std::move(release), cpu, caller);
  return from_storage(std::move(storage), dtype, shape, strides, -reach.begin, caller);
}

}  // namespace plait
