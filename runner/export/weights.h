// An export's weights file: mapping it, checking it, and replacing the weights while other threads call.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The header has the checksum of the data, as so many hexadecimal digits.
enum { kPlaitChecksumDigits = 16 };

// What a library knows of its file.
struct PlaitWeightsFile {
  const char* header;  // every byte before the data
  uint64_t header_bytes;
  uint64_t digits_offset;  // of the checksum, in the header
  uint64_t data_bytes;
  uint64_t checksum;         // of the data
  uint64_t sample_checksum;  // of its sampled lines
};

// A whole file in host memory.
struct PlaitFileBytes {
  const char* start;
  uint64_t count;
};

// These return a PlaitStatus. After kPlaitUnreadableWeights, errno says why.
int plait_map_file(const char* path, struct PlaitFileBytes* file);
int plait_check_weights(const struct PlaitWeightsFile* expected, struct PlaitFileBytes file, bool is_full);
void plait_unmap_file(struct PlaitFileBytes file);

struct PlaitWeights {
  uint64_t data;                  // where the kernels read them. 0 stands for none
  struct PlaitFileBytes mapping;  // if the library must unmap the file when it has done with them
};

// The weights that calls use. New ones go into the idle slot, which then becomes the current one. So a call
// never waits, even one that runs inside the parallel_for of another. All zeros stand for none.
struct PlaitOpenWeights {
  struct PlaitWeightsSlot {
    struct PlaitWeights weights;
    int64_t calls;  // that use them now
  } slots[2];
  int32_t current;
  int32_t is_being_replaced;
};

// A call holds the current slot while it runs. Returns null, and holds nothing, if no weights are open.
struct PlaitWeightsSlot* plait_hold_weights(struct PlaitOpenWeights* open_weights);
void plait_drop_weights(struct PlaitWeightsSlot* slot);

// Later calls use the new weights. Returns the old ones, once no call holds them.
struct PlaitWeights plait_replace_weights(struct PlaitOpenWeights* open_weights, struct PlaitWeights next);

#ifdef __cplusplus
}
#endif
