// Which programs a test runs: PLAIT_TEST_PROGRAMS of them, with seeds that count from PLAIT_TEST_SEED.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

namespace plait::fuzz {

inline uint64_t number_from_environment(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  uint64_t number = fallback;
  if (text != nullptr && !absl::SimpleAtoi(text, &number))
    throw std::invalid_argument(absl::StrCat(name, " is not a number"));
  return number;
}

inline uint64_t first_seed() { return number_from_environment("PLAIT_TEST_SEED", 0); }
inline uint64_t program_count(uint64_t usual) {
  return number_from_environment("PLAIT_TEST_PROGRAMS", usual);
}

// How many programs the main test runs, unless PLAIT_TEST_PROGRAMS says otherwise.
inline constexpr uint64_t kUsualPrograms = 600;

// For a test whose programs cost much more or less than those: its count changes in proportion to theirs,
// rounded up.
inline uint64_t proportional_count(uint64_t usual) {
  return (program_count(kUsualPrograms) * usual + kUsualPrograms - 1) / kUsualPrograms;
}

}  // namespace plait::fuzz
