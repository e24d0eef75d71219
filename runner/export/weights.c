#include "runner/export/weights.h"

#include <stddef.h>

#include "runner/checksum.h"
#include "runner/export/export.h"
#include "runner/status.h"

// From libc, whose headers a cross compiler may lack. The numbers are Linux's on both architectures.
int open(const char* path, int flags, ...);
int close(int descriptor);
int64_t lseek(int descriptor, int64_t offset, int from);
int64_t pread(int descriptor, void* to, size_t bytes, int64_t offset);
void* mmap(void* address, size_t bytes, int protection, int flags, int descriptor, int64_t offset);
int munmap(void* address, size_t bytes);
int usleep(unsigned microseconds);
enum { kOpenNonBlocking = 04000, kOpenCloseOnExec = 02000000, kSeekFromEnd = 2 };
enum { kProtectionRead = 1, kMapPrivate = 2 };

enum { kLongestSafetensorsHeader = 100000000 };
enum { kMicrosecondsBetweenPolls = 100 };

static int map_descriptor(int descriptor, struct PlaitFileBytes* file) {
  // Reading gives a folder or a pipe its telling errno.
  char first = 0;
  if (pread(descriptor, &first, 1, 0) < 0) return kPlaitUnreadableWeights;
  const int64_t count = lseek(descriptor, 0, kSeekFromEnd);
  if (count <= 0) return count == 0 ? kPlaitTruncatedWeights : kPlaitUnreadableWeights;
  const char* start = mmap(NULL, (size_t)count, kProtectionRead, kMapPrivate, descriptor, 0);
  if ((intptr_t)start == -1) return kPlaitUnreadableWeights;
  *file = (struct PlaitFileBytes){start, (uint64_t)count};
  return kPlaitOk;
}

int plait_map_file(const char* path, struct PlaitFileBytes* file) {
  if (path == NULL) return kPlaitBadPointer;
  // Opening a pipe would otherwise wait for a writer.
  const int descriptor = open(path, kOpenNonBlocking | kOpenCloseOnExec);
  if (descriptor < 0) return kPlaitUnreadableWeights;
  const int status = map_descriptor(descriptor, file);
  close(descriptor);
  return status;
}

void plait_unmap_file(struct PlaitFileBytes file) {
  if (file.start != NULL) munmap((void*)(uintptr_t)file.start, file.count);
}

static bool agree_between(const char* a, const char* b, uint64_t first, uint64_t end) {
  return __builtin_memcmp(a + first, b + first, end - first) == 0;
}

// The format has no signature. A file starts with the length of a JSON object, and then the object.
static int check_header(const struct PlaitWeightsFile* expected, struct PlaitFileBytes file) {
  uint64_t length = 0;
  if (file.count <= sizeof length) {
    return agree_between(file.start, expected->header, 0, file.count) ? kPlaitTruncatedWeights
                                                                      : kPlaitNotSafetensors;
  }
  __builtin_memcpy(&length, file.start, sizeof length);
  if (length > kLongestSafetensorsHeader || file.start[sizeof length] != '{') return kPlaitNotSafetensors;
  if (sizeof length + length > file.count) return kPlaitTruncatedWeights;

  const uint64_t digits_end = expected->digits_offset + kPlaitChecksumDigits;
  if (sizeof length + length != expected->header_bytes ||
      !agree_between(file.start, expected->header, 0, expected->digits_offset) ||
      !agree_between(file.start, expected->header, digits_end, expected->header_bytes))
    return kPlaitOtherTensors;
  return agree_between(file.start, expected->header, expected->digits_offset, digits_end) ? kPlaitOk
                                                                                          : kPlaitOtherValues;
}

static bool data_matches(const struct PlaitWeightsFile* expected, const char* data, bool is_full) {
  struct PlaitChecksum checksum;
  plait_start_checksum(&checksum);
  if (is_full) {
    plait_add_to_checksum(&checksum, data, expected->data_bytes);
    return plait_finish_checksum(&checksum) == expected->checksum;
  }
  for (int sample = 0; sample < kPlaitSampledLines && expected->data_bytes != 0; ++sample)
    plait_add_to_checksum(&checksum, data + plait_sample_offset(expected->data_bytes, sample),
                          kPlaitChecksumLine);
  return plait_finish_checksum(&checksum) == expected->sample_checksum;
}

int plait_check_weights(const struct PlaitWeightsFile* expected, struct PlaitFileBytes file, bool is_full) {
  if (file.start == NULL || (uintptr_t)file.start % kPlaitAlignment != 0) return kPlaitBadPointer;
  PLAIT_TRY(check_header(expected, file));
  const uint64_t data_bytes = file.count - expected->header_bytes;
  if (data_bytes < expected->data_bytes) return kPlaitTruncatedWeights;
  const bool is_intact = data_bytes == expected->data_bytes &&
                         data_matches(expected, file.start + expected->header_bytes, is_full);
  return is_intact ? kPlaitOk : kPlaitCorruptWeights;
}

// A call counts itself in, and then looks whether the slot is still current. A replacement changes the
// current slot, and then looks at the count. These are sequentially consistent, so at least one sees the
// other.
struct PlaitWeightsSlot* plait_hold_weights(struct PlaitOpenWeights* open_weights) {
  for (;;) {
    const int32_t current = __atomic_load_n(&open_weights->current, __ATOMIC_SEQ_CST);
    struct PlaitWeightsSlot* slot = &open_weights->slots[current];
    __atomic_fetch_add(&slot->calls, 1, __ATOMIC_SEQ_CST);
    const bool is_current = __atomic_load_n(&open_weights->current, __ATOMIC_SEQ_CST) == current;
    if (is_current && slot->weights.data != 0) return slot;
    plait_drop_weights(slot);
    if (is_current) return NULL;
  }
}

void plait_drop_weights(struct PlaitWeightsSlot* slot) {
  __atomic_fetch_sub(&slot->calls, 1, __ATOMIC_SEQ_CST);
}

struct PlaitWeights plait_replace_weights(struct PlaitOpenWeights* open_weights, struct PlaitWeights next) {
  while (__atomic_exchange_n(&open_weights->is_being_replaced, 1, __ATOMIC_ACQUIRE) != 0)
    usleep(kMicrosecondsBetweenPolls);
  const int32_t old = __atomic_load_n(&open_weights->current, __ATOMIC_RELAXED);
  open_weights->slots[1 - old].weights = next;
  __atomic_store_n(&open_weights->current, 1 - old, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&open_weights->slots[old].calls, __ATOMIC_SEQ_CST) != 0)
    usleep(kMicrosecondsBetweenPolls);
  const struct PlaitWeights previous = open_weights->slots[old].weights;
  __atomic_store_n(&open_weights->is_being_replaced, 0, __ATOMIC_RELEASE);
  return previous;
}
