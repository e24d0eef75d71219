// Turns the disk cache off in the program that links it, before any static object can evaluate a tensor.
#include <cstdlib>

namespace {

[[gnu::constructor(101)]] void turn_off_disk_cache() { setenv("PLAIT_CACHE", "0", /*replace=*/1); }

}  // namespace
