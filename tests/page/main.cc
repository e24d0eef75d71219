// Writes NAME.html and NAME.dot into the current folder for each case of page_test.py, which makes the source
// files that the #line directives name.
#include <fstream>
#include <string>

#include <plait/plait.h>

namespace pl = plait;

namespace {

void write(const std::string& name, const pl::Tensors& tensors, const std::string& target = "") {
  std::ofstream(name + ".html") << pl::dump(tensors, pl::Stage::html, target);
  std::ofstream(name + ".dot") << pl::dump(tensors, pl::Stage::dot, target);
}

pl::Tensor stencil(const pl::Tensor& x) {
#line 1 "solver.cc"
  const pl::Tensor shared = x * 2;
  const pl::Tensor u = pl::tanh(pl::exp(shared));
  const pl::Tensor v = u.narrow(0, 0, 298) + u.narrow(0, 1, 298) + u.narrow(0, 2, 298);
  return pl::sqrt(v - shared.narrow(0, 1, 298));
}

pl::Tensor awkward(const pl::Tensor& x) {
#line 1 "</script>/<b>\"q\" \\N &amp; \xff.cc"
  return pl::exp(x);
}

// Traced, as so much pending work might be evaluated while it is recorded.
pl::Tensors chain(const pl::Tensors& inputs) {
  pl::Tensor x = inputs[0];
#line 1 "chain.cc"
  for (int step = 0; step < 700; ++step) x = pl::abs(x) * inputs[0] + x;
  return {pl::floor(x)};
}

pl::Tensor iterate(const pl::Tensor& x) {
  const auto shrink = [](const pl::Tensor& y) { return y.t() / 2; };
  const auto grow = [](const pl::Tensor& y) { return pl::exp(y.t()); };
#line 1 "loop.cc"
  const auto step = [&](auto, const pl::Tensor& y) { return pl::cond(y.max() > 1, shrink, grow, y); };
#line 2 "loop.cc"
  return pl::fori_loop(0, 100, step, x);
}

}  // namespace

int main() {
  const pl::Tensor x = pl::ones({300, 300}).eval();
  write("stencil", {stencil(x)});
  write("gpu", {stencil(x)}, "sm_90");
  write("awkward", {awkward(x)});
  write("loop", {iterate(x)});
  write("nothing", {x});
  std::ofstream("chain.html") << pl::trace(chain, {{pl::f32, {64}}}).dump(pl::Stage::html);
}
