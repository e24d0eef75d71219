#include "frontend/function/weights_header.h"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>

#include "frontend/io/formats/safetensors_header.h"

namespace plait::detail {
namespace {

using runtime::ConstantPool;

// The format has no c128, so such an element is a pair of f64.
ArrayType stored_type(const ConstantPool::Constant& constant) {
  if (constant.dtype != ir::DType::c128) return {constant.dtype, constant.shape};
  return {ir::DType::f64, {static_cast<int64_t>(constant.data.bytes / (2 * sizeof(double))), 2}};
}

// The format allows no gaps, so the bytes that align a constant are a tensor too.
std::vector<SafetensorsEntry> entries_covering(const ConstantPool& constants) {
  std::vector<SafetensorsEntry> entries;
  std::set<std::string> names = {"__metadata__"};
  uint64_t end = 0;
  const auto add = [&](const std::string& wanted, ArrayType type, uint64_t bytes) {
    std::string name = wanted;
    for (int number = 2; !names.insert(name).second; ++number) name = absl::StrCat(wanted, "_", number);
    entries.push_back({.name = std::move(name), .type = std::move(type), .begin = end, .end = end + bytes});
    end += bytes;
  };
  const auto pad_to = [&](uint64_t offset, size_t number) {
    const uint64_t bytes = offset - end;
    if (bytes != 0)
      add(absl::StrCat("padding.", number), {ir::DType::u8, {static_cast<int64_t>(bytes)}}, bytes);
  };
  size_t number = 0;
  for (const ConstantPool::Constant& constant : constants.constants()) {
    pad_to(constant.offset, number);
    add(constant.name.empty() ? absl::StrCat("weight.", number) : constant.name, stored_type(constant),
        constant.data.bytes);
    ++number;
  }
  pad_to(constants.bytes(), number);
  return entries;
}

}  // namespace

std::string encode_weights_header(const ConstantPool& constants,
                                  const std::map<std::string, std::string>& metadata) {
  return encode_safetensors_header({entries_covering(constants), metadata});
}

}  // namespace plait::detail
