#include "runner/checksum.h"

static const uint64_t kPrime1 = 0x9e3779b185ebca87, kPrime2 = 0xc2b2ae3d27d4eb4f;
static const uint64_t kPrime3 = 0x165667b19e3779f9, kPrime4 = 0x85ebca77c2b2ae63;
static const uint64_t kPrime5 = 0x27d4eb2f165667c5;

static uint64_t rotate_left(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static uint64_t mix_into_lane(uint64_t lane, uint64_t word) {
  return rotate_left(lane + word * kPrime2, 31) * kPrime1;
}

static uint64_t word_at(const char* bytes) {
  uint64_t word = 0;
  __builtin_memcpy(&word, bytes, sizeof word);
  return word;
}

void plait_start_checksum(struct PlaitChecksum* checksum) {
  *checksum = (struct PlaitChecksum){{kPrime1 + kPrime2, kPrime2, 0, -kPrime1}, 0};
}

void plait_add_to_checksum(struct PlaitChecksum* checksum, const void* lines, uint64_t bytes) {
  uint64_t a = checksum->lanes[0], b = checksum->lanes[1], c = checksum->lanes[2], d = checksum->lanes[3];
  for (uint64_t offset = 0; offset < bytes; offset += sizeof checksum->lanes) {
    const char* words = (const char*)lines + offset;
    a = mix_into_lane(a, word_at(words));
    b = mix_into_lane(b, word_at(words + 8));
    c = mix_into_lane(c, word_at(words + 16));
    d = mix_into_lane(d, word_at(words + 24));
  }
  *checksum = (struct PlaitChecksum){{a, b, c, d}, checksum->bytes + bytes};
}

uint64_t plait_finish_checksum(const struct PlaitChecksum* checksum) {
  const uint64_t* lanes = checksum->lanes;
  uint64_t sum = kPrime5;
  if (checksum->bytes != 0) {
    sum = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) + rotate_left(lanes[2], 12) +
          rotate_left(lanes[3], 18);
    for (int lane = 0; lane < 4; ++lane) sum = (sum ^ mix_into_lane(0, lanes[lane])) * kPrime1 + kPrime4;
  }
  sum += checksum->bytes;
  sum = (sum ^ sum >> 33) * kPrime2;
  sum = (sum ^ sum >> 29) * kPrime3;
  return sum ^ sum >> 32;
}
