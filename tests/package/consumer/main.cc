// Succeeds if a kernel runs, and if an exception keeps its type on the way out of the shared library.
#include <iostream>
#include <vector>

#include <plait/plait.h>

int main() {
  const plait::Tensor x = plait::tensor({1.f, 2.f, 3.f});
  if ((x * x + 1).to_vector<float>() != std::vector{2.f, 5.f, 10.f}) {
    std::cerr << "wrong result: " << x * x + 1 << '\n';
    return 1;
  }
  try {
    std::cerr << "no error from " << x + plait::zeros({2}) << '\n';
    return 1;
  } catch (const plait::Error&) {
    return 0;
  }
}
