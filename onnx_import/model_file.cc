#include "onnx_import/model_file.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <limits>
#include <system_error>

#include "onnx_import/element_types.h"

namespace plait::onnx_import {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

constexpr uintmax_t kMaxFileBytes = std::numeric_limits<int>::max();  // Protocol Buffers allow no more.
constexpr int64_t kMaxElements = int64_t{1} << 56;
constexpr size_t kLongestQuote = 200;

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw FileError(text_of(parts...));
}

// A pipe or a device could be endless.
uintmax_t size_of_regular_file(const fs::path& path, const std::string& what) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) reject("cannot open ", what, ": ", error.message());
  if (!fs::is_regular_file(status))
    reject(what, fs::is_directory(status) ? " is a folder" : " is no regular file");
  return fs::file_size(path);
}

std::ifstream open(const fs::path& path, const std::string& what) {
  std::ifstream file(path, std::ios::binary);
  if (!file) reject("cannot open ", what, ": ", std::generic_category().message(errno));
  return file;
}

// Names what a download or a clone often leaves in a model's place.
std::string why_unreadable(const fs::path& path) {
  std::string start(64, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer, and not the model: run git lfs pull";
  if (start.starts_with("<")) return "it is a web page, and not the model";
  if (start.starts_with("PK") || start.starts_with("\x1f\x8b"))
    return "it is an archive, and not an ONNX model";
  if (start.substr(4, 4) == "ORTM") return "it is in ONNX Runtime's own format, and not ONNX";
  return "it is not an ONNX model, or it is cut short, or its graphs are nested too deeply";
}

// The typed fields hold each element in a number that is at least as wide.
template <class Field>
std::string bytes_of(const Field& field, size_t width) {
  width = std::min(width, sizeof(typename Field::value_type));
  std::string bytes(field.size() * width, '\0');
  for (int index = 0; index < field.size(); ++index) std::memcpy(&bytes[index * width], &field[index], width);
  return bytes;
}

std::string take_bytes(TensorProto& tensor, DType dtype) {
  if (tensor.has_raw_data()) return std::move(*tensor.mutable_raw_data());
  const size_t width = byte_size(dtype);
  if (dtype == f32 || dtype == c64) return bytes_of(tensor.float_data(), width);
  if (dtype == f64 || dtype == c128) return bytes_of(tensor.double_data(), width);
  if (dtype == u32 || dtype == u64) return bytes_of(tensor.uint64_data(), width);
  return dtype == i64 ? bytes_of(tensor.int64_data(), width) : bytes_of(tensor.int32_data(), width);
}

template <class Dims>
std::pair<Shape, int64_t> shape_and_count(const Dims& dims, const std::string& name) {
  int64_t bound = 1;
  for (const int64_t extent : dims) {
    if (extent < 0 || extent > kMaxElements / bound)
      reject("the tensor '", quotable(name), "' has an impossible shape");
    bound *= std::max<int64_t>(extent, 1);
  }
  return {Shape(std::vector<int64_t>(dims.begin(), dims.end())), std::ranges::count(dims, 0) > 0 ? 0 : bound};
}

// As a formula, so that kernels compile it in.
Value single_number(const Tensor& stored, Device device) {
  const DType dtype = stored.dtype();
  Value value = is_float(dtype)    ? full(stored.shape(), stored.item<double>(), dtype, device)
                : dtype == u64     ? full(stored.shape(), stored.item<uint64_t>(), dtype, device)
                : dtype == boolean ? full(stored.shape(), stored.item<bool>(), dtype, device)
                                   : full(stored.shape(), stored.item<int64_t>(), dtype, device);
  value.number = stored.item<double>();
  return value;
}

uint64_t number_in(const std::string& text, const std::string& what) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    reject(what, " has the bad number '", quotable(text), "'");
  return number;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

std::string quotable(std::string_view name) {
  std::string text(name.substr(0, kLongestQuote));
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return name.size() > kLongestQuote ? text + "..." : text;
}

ModelFile::ModelFile(const fs::path& path, Device device) : path_(path), device_(device) {
  const uintmax_t bytes = size_of_regular_file(path, "it");
  if (bytes == 0) reject("it is empty");
  if (bytes > kMaxFileBytes)
    reject("it has over 2 GiB, which no ONNX file can: a larger model keeps its weights as external data");
  std::ifstream file = open(path, "it");
  if (!model_.ParseFromIstream(&file) || !model_.has_graph()) reject(why_unreadable(path));
  if (model_.opset_import().empty()) reject("it names no opset, so it is cut short or is not an ONNX model");
}

std::string ModelFile::read_external(const TensorProto& tensor, size_t bytes) const {
  std::string location;
  uint64_t offset = 0;
  const std::string owner = "the external data of '" + quotable(tensor.name()) + "'";
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = number_in(entry.value(), owner);
    if (entry.key() == "length" && number_in(entry.value(), owner) != bytes)
      reject(owner, " has a length of ", entry.value(), " bytes, and its shape takes ", bytes);
  }
  const std::string what = owner + ", '" + quotable(location) + "',";
  const fs::path folder = fs::absolute(path_).parent_path();
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos || relative.is_absolute() ||
      *relative.begin() == "..")
    reject(what, " is not inside the model's folder");
  const fs::path path = folder / relative;
  const uintmax_t size = size_of_regular_file(path, what.substr(0, what.size() - 1));
  // A hub's cache links both the model and its data to files in one other folder.
  const fs::path real = fs::canonical(path);
  if (!is_inside(real, fs::canonical(folder)) && !is_inside(real, fs::canonical(path_).parent_path()))
    reject(what, " is a link that leads out of the model's folder");
  if (offset > size || bytes > size - offset) reject(what, " is cut short");
  std::string data(bytes, '\0');
  std::ifstream file = open(real, what);
  if (!file.seekg(static_cast<std::streamoff>(offset)).read(data.data(), std::ssize(data)))
    reject("cannot read ", what);
  return data;
}

Tensor ModelFile::load(const TensorProto& tensor, DType dtype, const Shape& shape) const {
  size_t bytes = byte_size(dtype);
  for (const int64_t extent : shape) bytes *= extent;
  // The model is this object's own, and only its callers see it as const.
  std::string data = tensor.data_location() == TensorProto::EXTERNAL
                         ? read_external(tensor, bytes)
                         : take_bytes(const_cast<TensorProto&>(tensor), dtype);
  if (data.size() != bytes)
    reject("the tensor '", quotable(tensor.name()), "' has ", data.size(), " bytes, and its shape takes ",
           bytes);
  if (dtype == boolean) std::ranges::replace_if(data, [](char byte) { return byte != 0; }, 1);
  return from_bytes(std::as_bytes(std::span(data)), shape, dtype);
}

Value ModelFile::read(const TensorProto& tensor) {
  if (tensor.has_segment()) refuse("a tensor in segments is not supported");
  const auto [dtype, bits] = element_type(tensor.data_type());
  const auto [shape, count] = shape_and_count(tensor.dims(), tensor.name());
  Tensor& stored = loaded_[&tensor];
  const bool is_number = count == 1 && bits == 0 && dtype != c64 && dtype != c128;
  if (!stored.defined()) {
    stored = bits == 0 ? load(tensor, dtype, shape) : load(tensor, u8, {(count * bits + 7) / 8});
    if (!is_number) stored = stored.to(device_);
  }
  if (bits == 0) return is_number ? single_number(stored, device_) : stored;

  // Rows that fill whole bytes are unpacked as rows, which is what products look for.
  const bool has_whole_rows = count > 0 && !shape.empty() && shape[-1] * bits % 8 == 0;
  const Tensor codes = has_whole_rows ? unpack_bits(stored.reshape({count / shape[-1], -1}), bits)
                                      : unpack_bits(stored, bits).narrow(0, 0, count);
  const int half = 1 << (bits - 1);
  return {(dtype == u8 ? codes : (codes ^ half).astype(i8) - half).reshape(shape), bits};
}

Value ModelFile::read(const onnx::SparseTensorProto& tensor) {
  const Shape shape = shape_and_count(tensor.dims(), tensor.values().name()).first;
  const Value values = read(tensor.values());
  const Tensor positions = read(tensor.indices()).tensor;
  Tensor dense = zeros(shape, values.tensor.dtype(), device_);
  if (positions.ndim() == 1) dense = dense.reshape({-1});
  if (positions.ndim() != 1 && (positions.ndim() != 2 || positions.size(1) != std::ssize(shape)))
    reject("the sparse tensor '", quotable(tensor.values().name()), "' has indices of the wrong shape");
  const Tensors axes = positions.ndim() == 1 ? Tensors{positions} : unstack(positions, 1);
  dense.set(std::vector<Index>(axes.begin(), axes.end()), values.tensor);
  return {dense.reshape(shape).eval(), values.narrow_bits};
}

}  // namespace plait::onnx_import
