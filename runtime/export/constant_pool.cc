#include "runtime/export/constant_pool.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>

#include <absl/hash/hash.h>

namespace plait::runtime {
namespace {

constexpr size_t kPoolBlockBytes = size_t{1} << 20;

// The block of the data that starts at the offset.
std::string_view read_block(const ir::Data& data, size_t offset, std::string& buffer) {
  buffer.resize(std::min(kPoolBlockBytes, data.bytes - offset));
  data.copy(offset, std::as_writable_bytes(std::span(buffer)));
  return buffer;
}

size_t hash_of_contents(const ir::Data& data) {
  size_t hash = 0;
  std::string buffer;
  for (size_t offset = 0; offset < data.bytes; offset += kPoolBlockBytes)
    hash = absl::HashOf(hash, read_block(data, offset, buffer));
  return hash;
}

bool have_equal_contents(const ir::Data& a, const ir::Data& b) {
  if (a.bytes != b.bytes) return false;
  std::string left, right;
  for (size_t offset = 0; offset < a.bytes; offset += kPoolBlockBytes) {
    if (read_block(a, offset, left) != read_block(b, offset, right)) return false;
  }
  return true;
}

// An input is often a transposed or broadcast view of what its memory holds.
std::vector<int64_t> stored_shape(const ir::Data& data, const ir::Node& node) {
  const auto count = static_cast<int64_t>(data.bytes / byte_size(node.dtype));
  std::multimap<int64_t, int64_t> extents_by_stride;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const ir::Expr &extent = node.shape[axis], &stride = node.as<ir::Input>().strides[axis];
    if (extent == 1 || stride == 0) continue;
    if (!extent.is_constant() || !stride.is_constant()) return {count};
    extents_by_stride.emplace(stride.constant_term(), extent.constant_term());
  }
  std::vector<int64_t> shape;
  int64_t covered = 1;
  for (const auto& [stride, extent] : extents_by_stride) {
    if (stride != covered) return {count};
    shape.insert(shape.begin(), extent);
    covered *= extent;
  }
  return covered == count ? shape : std::vector{count};
}

}  // namespace

size_t ConstantPool::add(const ir::Program::Input& input, const ir::Node& node) {
  const ir::Data& data = input.data.value();
  if (data.bytes == 0) return 0;
  std::vector<size_t>& candidates = positions_by_hash_[hash_of_contents(data)];
  for (const size_t position : candidates) {
    const Constant& known = constants_[position];
    if ((known.offset + data.first) % ir::kBufferAlignment == 0 && have_equal_contents(known.data, data))
      return known.offset + data.first;
  }
  candidates.push_back(constants_.size());
  const size_t offset = end_ + -(end_ + data.first) % ir::kBufferAlignment;
  constants_.push_back({data, offset, input.name, node.dtype, stored_shape(data, node)});
  end_ = offset + data.bytes;
  return offset + data.first;
}

size_t ConstantPool::bytes() const { return end_ + -end_ % ir::kBufferAlignment; }

void ConstantPool::copy(size_t offset, std::span<std::byte> to) const {
  std::memset(to.data(), 0, to.size());
  const size_t end = offset + to.size();
  const auto end_of = [](const Constant& each) { return each.offset + each.data.bytes; };
  for (auto constant = std::ranges::upper_bound(constants_, offset, {}, end_of);
       constant != constants_.end() && constant->offset < end; ++constant) {
    const size_t first = std::max(offset, constant->offset);
    constant->data.copy(first - constant->offset,
                        to.subspan(first - offset, std::min(end, end_of(*constant)) - first));
  }
}

void ConstantPool::for_each_block(absl::FunctionRef<void(std::span<const std::byte>)> use) const {
  std::vector<std::byte> block;
  for (size_t offset = 0; offset < bytes(); offset += kPoolBlockBytes) {
    block.resize(std::min(kPoolBlockBytes, bytes() - offset));
    copy(offset, block);
    use(block);
  }
}

}  // namespace plait::runtime
