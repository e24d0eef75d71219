// Makes the bytes of GGUF files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace plait::gguf {

// The format's numbers for the types of tensors, and of metadata.
enum class TensorType : uint32_t {
  f32 = 0,
  f16 = 1,
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q2_k = 10,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  i8 = 24,
  i16 = 25,
  i32 = 26,
  i64 = 27,
  f64 = 28,
  bf16 = 30
};
enum class ValueType : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

template <class... Fields>
std::string raw(Fields... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

inline std::string text(const std::string& content) { return raw(uint64_t{content.size()}) + content; }

// The shape is row-major.
inline std::string tensor_info(const std::string& name, const std::vector<int64_t>& shape, TensorType type,
                               uint64_t offset) {
  std::string info = text(name) + raw(static_cast<uint32_t>(shape.size()));
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) info += raw(*extent);
  return info + raw(type, offset);
}

class Writer {
 public:
  explicit Writer(size_t alignment = 32) : alignment_(alignment) {}

  Writer& value(const std::string& key, ValueType type, const std::string& bytes) {
    ++value_count_;
    values_ += text(key) + raw(type) + bytes;
    return *this;
  }

  Writer& tensor(const std::string& name, const std::vector<int64_t>& shape, TensorType type,
                 const std::string& bytes) {
    ++tensor_count_;
    data_ = padded(data_);
    infos_ += tensor_info(name, shape, type, data_.size());
    data_ += bytes;
    return *this;
  }

  std::string finish() const {
    return padded("GGUF" + raw(uint32_t{3}, tensor_count_, value_count_) + values_ + infos_) + data_;
  }

 private:
  std::string padded(std::string bytes) const {
    bytes.resize((bytes.size() + alignment_ - 1) / alignment_ * alignment_);
    return bytes;
  }

  size_t alignment_;
  uint64_t value_count_ = 0;
  uint64_t tensor_count_ = 0;
  std::string values_;
  std::string infos_;
  std::string data_;
};

}  // namespace plait::gguf
