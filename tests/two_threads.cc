// Each thread has scratch memory of its own, so limits on bytes would depend on the host's cores. A test
// program has two threads on every host, but where a test asks for another number.
#include <cstdlib>

namespace {

[[gnu::constructor(101)]] void use_two_threads() { setenv("PLAIT_THREADS", "2", /*replace=*/1); }

}  // namespace
