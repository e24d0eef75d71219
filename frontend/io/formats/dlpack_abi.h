// The layout of DLPack 1.x. Debian 12 and Ubuntu 24.04 have only the header of 0.6, which lacks the versioned
// struct, so it is declared here. tests/python holds it to the upstream header.
#pragma once

#include <cstdint>

namespace plait::dlpack {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint64_t kReadOnly = 1;
inline constexpr uint64_t kCopied = 2;

enum class DeviceType : int32_t { cpu = 1, cuda = 2, pinned = 3, managed = 13 };
enum class Code : uint8_t {
  signed_int = 0,
  unsigned_int = 1,
  ieee_float = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  float8_e4m3fn = 10,
  float8_e5m2 = 12
};

struct DataType {
  Code code;
  uint8_t bits;
  uint16_t lanes = 1;
  bool operator==(const DataType&) const = default;
};

struct Description {
  void* data;
  DeviceType device_type;
  int32_t device_id;
  int32_t ndim;
  DataType dtype;
  int64_t* shape;
  int64_t* strides;  // in elements; before version 1.2, null for row-major
  uint64_t byte_offset;
};

struct Legacy {
  Description tensor;
  void* context;
  void (*deleter)(Legacy* self);  // may be null
};

// Another major version keeps only the first four members in their places.
struct Versioned {
  uint32_t major_version;
  uint32_t minor_version;
  void* context;
  void (*deleter)(Versioned* self);
  uint64_t flags;
  Description tensor;
};

}  // namespace plait::dlpack
