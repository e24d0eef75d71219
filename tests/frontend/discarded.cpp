// A test compiles this, and expects a warning for each statement but the last.
#include <plait/plait.h>

void discard(const plait::Tensor& x) {
  plait::scatter_add(x, x, 1);
  x.reshape({-1});
  x + 1;
  x.eval();
}
