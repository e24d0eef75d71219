#include "frontend/io/arrays.h"

#include <algorithm>

#include "frontend/engine/failure.h"
#include "frontend/engine/node.h"
#include "frontend/io/formats/npy_header.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

static_assert(ArrayType::kMaxRank == kMaxRank);

void swap_bytes(std::span<std::byte> bytes, size_t element_size) {
  for (size_t first = 0; first < bytes.size(); first += element_size)
    std::ranges::reverse(bytes.subspan(first, element_size));
}

Tensor reverse_axes(const Call& call, const Tensor& x) {
  ViewBuilder view(call, x);
  for (int axis = x.ndim() - 1; axis >= 0; --axis) view.keep(axis);
  return view.finish();
}

}  // namespace

Tensor read_array(const Call& call, const ArrayType& type,
                  absl::FunctionRef<void(std::span<std::byte>)> fill) {
  const size_t size = type.byte_count();
  runtime::BufferRef buffer = with_public_errors(call, [&] { return runtime::Buffer::allocate(size); });
  const std::span bytes(buffer->mutable_data(), size);
  fill(bytes);
  if (type.dtype == ir::DType::boolean) {  // C++ holds no other values
    for (std::byte& element : bytes) element = std::min(element, std::byte{1});
  }
  return make_stored(std::move(buffer), from_ir(type.dtype), type.shape, cpu);
}

Tensor read_npy(const Call& call, Source& input) {
  NpyHeader header = read_npy_header(input);
  if (header.fortran_order) std::ranges::reverse(header.type.shape);
  const Tensor stored = read_array(call, header.type, [&](std::span<std::byte> bytes) {
    input.read(bytes.data(), bytes.size(), "the data");
    if (header.big_endian) swap_bytes(bytes, byte_size(part_dtype(header.type.dtype)));
  });
  return header.fortran_order ? reverse_axes(call, stored) : stored;
}

std::string offer_readable(const std::set<std::string>& names) {
  constexpr size_t kMostShown = 100;
  if (names.empty()) return "";
  std::string text = ". These can be read, if you pass their names: ";
  size_t shown = 0;
  for (const std::string& name : names) {
    if (shown == kMostShown) return absl::StrCat(text, ", and ", names.size() - shown, " more");
    absl::StrAppend(&text, shown++ == 0 ? "" : ", ", quoted_name(name));
  }
  return text;
}

ArrayType type_to_save(const Call& call, const Tensor& x) {
  const Shape& shape = call.readable(x).shape();
  return {to_ir(x.dtype()), {shape.begin(), shape.end()}};
}

ArrayType type_to_save(const Call& call, const std::string& name, const Tensor& x) {
  if (!x.defined()) call.fail<Error>("the tensor ", quoted_name(name), " holds nothing");
  return type_to_save(call, x);
}

void write_npy(const Call& call, const Tensor& x, NewFile& output) {
  const std::string header = encode_npy_header(type_to_save(call, x));
  output.write(std::as_bytes(std::span(header)));
  output.write(PackedElements(call, x).bytes());
}

PackedElements::PackedElements(const Call& call, const Tensor& x) : packed_(x.to(cpu, call.caller)) {
  if (x.numel() == 0) return;
  if (!packed_.is_evaluated() || !packed_.is_contiguous()) packed_ = copy({packed_, call.caller});
  const auto* first = static_cast<const std::byte*>(packed_.storage(call.caller).data());
  bytes_ = {first + packed_.byte_offset(), x.nbytes()};
}

}  // namespace plait::detail
