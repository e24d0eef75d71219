// Its test wants the compiler's messages for these lines to name `set`.
#include <plait/plait.h>

void assign(plait::Tensor x, const plait::Tensor& y) {
  x[0] = y;
  x[0] += 1;
}
