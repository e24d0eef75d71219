// The checksums of an export's weights, which plait computes as it exports and the library as it opens them.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The weights are a whole number of lines of this many bytes.
enum { kPlaitChecksumLine = 64 };

// XXH64 with a seed of 0, for input that comes in whole lines.
struct PlaitChecksum {
  uint64_t lanes[4];
  uint64_t bytes;
};
void plait_start_checksum(struct PlaitChecksum* checksum);
void plait_add_to_checksum(struct PlaitChecksum* checksum, const void* lines, uint64_t bytes);
uint64_t plait_finish_checksum(const struct PlaitChecksum* checksum);

// The quick check reads only this many lines. They are evenly spaced, from the first to the last.
enum { kPlaitSampledLines = 256 };

// Where one of those lies, in data that is not empty.
static inline uint64_t plait_sample_offset(uint64_t data_bytes, int sample) {
  const uint64_t last_line = data_bytes / kPlaitChecksumLine - 1;
  return last_line * (uint64_t)sample / (kPlaitSampledLines - 1) * kPlaitChecksumLine;
}

#ifdef __cplusplus
}
#endif
