// Between tensors and the row-major bytes that files hold.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include <plait/files.h>

#include "frontend/errors.h"
#include "frontend/io/formats/array_type.h"
#include "frontend/io/formats/refusal.h"
#include "frontend/io/formats/source.h"
#include "frontend/io/new_file.h"

namespace plait::detail {

// A tensor in new memory, which `fill` writes. The type is within the limits.
Tensor read_array(const Call& call, const ArrayType& type,
                  absl::FunctionRef<void(std::span<std::byte>)> fill);

// From the signature of a .npy file to its last element.
Tensor read_npy(const Call& call, Source& input);

// The part of a file's contents that has the names, or all of it if they are null. Refuses a name that it
// lacks.
template <class Place>
std::map<std::string, Place> select(std::map<std::string, Place> contents,
                                    const std::vector<std::string>* names, const char* kind) {
  if (names == nullptr) return contents;
  std::map<std::string, Place> selected;
  for (const std::string& name : *names) {
    const auto found = contents.find(name);
    if (found == contents.end()) refuse("it has no ", kind, " ", quoted_name(name));
    selected.insert(*found);
  }
  return selected;
}

// What ends the refusal of one array: the names that the caller could ask for instead.
std::string offer_readable(const std::set<std::string>& names);

// Throws unless the tensor has elements to save.
ArrayType type_to_save(const Call& call, const Tensor& x);
ArrayType type_to_save(const Call& call, const std::string& name, const Tensor& x);

// From the signature of a .npy file to its last element.
void write_npy(const Call& call, const Tensor& x, NewFile& output);

// A tensor's elements on the host. They are computed or copied only if they do not lie so already.
class PackedElements {
 public:
  PackedElements(const Call& call, const Tensor& x);
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  Tensor packed_;
  std::span<const std::byte> bytes_;
};

}  // namespace plait::detail
