// A description of the machine that kernels are made for: all that passes and emitters may know about it.
#pragma once

#include <cstdint>
#include <string>

namespace plait::ir {

// The data caches that one core sees, in bytes. They may decide the sizes of blocks and tiles, and what is
// prefetched, but never the order of a sum.
struct Caches {
  int64_t level1 = int64_t{32} << 10;
  int64_t level2 = int64_t{512} << 10;
  int64_t last_level = int64_t{8} << 20;
  int line = 64;
  bool operator==(const Caches&) const = default;
};

// Instructions that multiply the narrow elements in each 32-bit lane of two vectors, and add the products to
// that lane of a third. None of them saturates.
struct DotInstructions {
  bool bf16 = false;         // two bf16 products, added to an f32
  bool i16 = false;          // two i16 products, added to an i32
  bool mixed_bytes = false;  // four products of a u8 and an i8, added to an i32
  bool like_bytes = false;   // the same for two i8, or two u8
  // The back end spells them out in other instructions, so that any host can test any machine's schedules.
  bool are_emulated = false;
  bool operator==(const DotInstructions&) const = default;
};

// One of a GPU's streaming multiprocessors. The blocks that run on it at once share all this.
struct Multiprocessor {
  int threads = 0;
  int blocks = 0;
  int registers = 0;  // of 32 bits
  int64_t shared_bytes = 0;
  bool operator==(const Multiprocessor&) const = default;
};

struct Target {
  enum class Kind : uint8_t { cpu, gpu };

  Kind kind = Kind::cpu;
  // As the back end spells them: LLVM's triple, CPU and features, or a GPU architecture in `processor`.
  std::string triple;
  std::string processor;
  std::string features;

  int vector_bytes = 16;  // of a register; on a GPU, of the widest access by one thread
  int vector_registers = 16;
  bool has_fma = false;
  bool has_f16_conversion = false;  // to and from f32
  bool has_bf16_rounding = false;   // from f32, by an instruction that takes subnormals for zeros
  bool has_avx2 = false;            // for its shifts by a count in each lane
  bool has_avx512 = false;          // for its instructions that split, scale, estimate and look up floats
  bool has_streaming_stores = false;
  int min_masked_bytes = 0;    // the narrowest element that has a masked load and store; 0 if none has
  int min_gathered_bytes = 0;  // likewise, for a masked gather and scatter

  int permuted_lanes = 0;  // the f32 lanes that one instruction can permute by computed indices, if 16
  DotInstructions dots;

  Caches caches;
  // It may decide how results are shared among tasks, and never the order of a sum.
  int cores = 8;

  int warp_size = 1;
  // As `cores`, their number never decides the order of a sum.
  int multiprocessors = 0;
  Multiprocessor multiprocessor;
  // From sm_80 on: mma.sync, ldmatrix and cp.async, and kMaxSharedBytesFromSm80 for a block.
  bool has_tensor_cores = false;

  bool is_gpu() const { return kind == Kind::gpu; }
  bool operator==(const Target&) const = default;
};

// For an architecture such as "sm_90", with the multiprocessors of its usual device.
Target gpu_target(std::string architecture);

}  // namespace plait::ir
