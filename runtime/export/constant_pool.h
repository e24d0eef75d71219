// The constants of all of an export's functions, laid out one after another. Equal ones are stored once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "ir/graph/program.h"

namespace plait::runtime {

// It holds no copy of their bytes, which it reads a block at a time when it is asked for them.
class ConstantPool {
 public:
  struct Constant {
    ir::Data data;
    size_t offset = 0;  // of its lowest byte
    // Of the first input that has it. The shape is that of its memory, or is flat if that has gaps.
    std::string name;
    ir::DType dtype = ir::DType::u8;
    std::vector<int64_t> shape;
  };

  // For an input that has data, and its node. Returns the offset of its element at position (0, ..., 0),
  // which is a multiple of ir::kBufferAlignment.
  size_t add(const ir::Program::Input& input, const ir::Node& node);

  // In the order of their offsets. None is empty, and zeros fill the gaps.
  const std::vector<Constant>& constants() const { return constants_; }
  // A multiple of ir::kBufferAlignment, as is the size of each block.
  size_t bytes() const;

  void copy(size_t offset, std::span<std::byte> to) const;
  void for_each_block(absl::FunctionRef<void(std::span<const std::byte>)> use) const;

 private:
  std::vector<Constant> constants_;
  size_t end_ = 0;
  absl::flat_hash_map<size_t, std::vector<size_t>> positions_by_hash_;
};

}  // namespace plait::runtime
