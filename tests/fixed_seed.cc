// So that a test which draws with no key sees the same numbers in every run.
#include <plait/random.h>

namespace {

[[gnu::constructor]] void fix_the_seed() { plait::manual_seed(0); }

}  // namespace
