#include <algorithm>
#include <memory>
#include <new>
#include <span>

#include <plait/creation.h>
#include <plait/files.h>

#include "frontend/errors.h"
#include "frontend/io/file.h"
#include "frontend/io/npy_header.h"
#include "frontend/ops/view_builder.h"

namespace plait {
namespace {

using detail::Call, detail::FileCall, detail::NpyHeader;

std::shared_ptr<std::byte> allocate(const FileCall& file, size_t size) {
  static constexpr std::align_val_t kAlignment{64};
  void* memory = ::operator new(size, kAlignment, std::nothrow);
  if (memory == nullptr)
    file.call.fail<MemoryError>(file.path.string(), ": there is no memory for its ", size, " bytes");
  return {static_cast<std::byte*>(memory), [](std::byte* bytes) { ::operator delete(bytes, kAlignment); }};
}

// Leaves each element as C++ would hold it.
void make_native(std::span<std::byte> bytes, const NpyHeader& header) {
  if (header.dtype == boolean) {
    for (std::byte& element : bytes) element = std::min(element, std::byte{1});
  } else if (header.big_endian) {
    const size_t size = ir::byte_size(detail::to_ir(header.dtype));
    for (size_t first = 0; first < bytes.size(); first += size)
      std::ranges::reverse(bytes.subspan(first, size));
  }
}

Tensor reverse_axes(const Call& call, const Tensor& x) {
  detail::ViewBuilder view(call, x);
  for (int axis = x.ndim() - 1; axis >= 0; --axis) view.keep(axis);
  return view.finish();
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path, Caller caller) {
  const FileCall file{{"load_npy", caller}, path};
  detail::InputFile input(file);
  const NpyHeader header = read_npy_header(file, input);
  const size_t count = file.call.check_shape(header.shape, header.dtype).value();
  const size_t size = count * ir::byte_size(detail::to_ir(header.dtype));
  input.require(size, "the data");
  std::shared_ptr<std::byte> memory = allocate(file, size);
  input.read(memory.get(), size, "the data");
  make_native({memory.get(), size}, header);

  detail::ExtentList extents = detail::extents_of(header.shape);
  if (header.fortran_order) std::ranges::reverse(extents);
  const Tensor stored = detail::adopt(
      memory.get(), count, header.dtype, Shape(extents), [memory]() mutable { memory.reset(); }, caller);
  return header.fortran_order ? reverse_axes(file.call, stored) : stored;
}

void save_npy(const std::filesystem::path& path, const Tensor& x, Caller caller) {
  const FileCall file{{"save_npy", caller}, path};
  file.call.readable(x);
  const std::string header = detail::encode_npy_header(x.dtype(), x.shape());
  const Tensor on_host = x.to(cpu, caller);
  const Tensor packed = on_host.is_evaluated() && on_host.is_contiguous() ? on_host : copy({on_host, caller});
  const Tensor bytes = from_storage(packed.storage(caller), u8, {x.nbytes()}, none,
                                    x.numel() == 0 ? 0 : packed.byte_offset(), caller);
  replace_file(file, {std::as_bytes(std::span(header)), std::as_bytes(bytes.data<uint8_t>(caller))});
}

}  // namespace plait
