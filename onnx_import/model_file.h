// Reads a model's file, and the tensors that it holds or names.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "onnx_import/schema.h"
#include "onnx_import/value.h"

namespace plait::onnx_import {

// A name from the file as a message may show it: short, and with no control characters.
std::string quotable(std::string_view name);

// Its functions throw FileError for what is not valid. The messages leave out the path.
class ModelFile {
 public:
  ModelFile(const std::filesystem::path& path, Device device);

  const onnx::ModelProto& model() const { return model_; }
  const std::filesystem::path& path() const { return path_; }
  Device device() const { return device_; }

  // The message must be a part of the model. Its elements move out of it, so that they are held only once.
  Value read(const onnx::TensorProto& tensor);
  Value read(const onnx::SparseTensorProto& tensor);

 private:
  Tensor load(const onnx::TensorProto& tensor, DType dtype, const Shape& shape) const;
  std::string read_external(const onnx::TensorProto& tensor, size_t bytes) const;

  std::filesystem::path path_;
  Device device_;
  onnx::ModelProto model_;
  std::map<const onnx::TensorProto*, Tensor> loaded_;
};

}  // namespace plait::onnx_import
