// Linear algebra. plait/linalg.py gives these their signatures and docstrings.
#include <nanobind/stl/variant.h>

#include <string>
#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using GivenOrder = std::variant<double, std::string>;

linalg::NormOrder norm_order(const GivenOrder& given) {
  if (const double* number = std::get_if<double>(&given)) return *number;
  return choice<linalg::NamedNorm>(
      "ord", std::get<std::string>(given),
      {{"fro", linalg::NamedNorm::frobenius}, {"nuc", linalg::NamedNorm::nuclear}});
}

linalg::Triangle triangle_of(bool is_upper) {
  return is_upper ? linalg::Triangle::upper : linalg::Triangle::lower;
}

template <linalg::Eigensystem (*kFind)(Arg)>
TensorTuple eigensystem(Arg x) {
  const auto [values, vectors] = kFind(x);
  return to_tuple({values, vectors});
}

// These compute their results at once.
void bind_solvers(nb::module_& module) {
  module
      .def(
          "_solve",
          [](Tensor a, Tensor b) {
            return unlocked([&](Caller caller) { return linalg::solve({a, caller}, b); });
          },
          "x1"_a, "x2"_a)
      .def(
          "_solve_triangular",
          [](Tensor a, Tensor b, bool is_upper) {
            return unlocked([&](Caller caller) {
              return linalg::solve_triangular({a, caller}, b, triangle_of(is_upper));
            });
          },
          "a"_a, "b"_a, "upper"_a)
      .def(
          "_inv", [](Tensor x) { return unlocked([&](Caller caller) { return linalg::inv({x, caller}); }); },
          "x"_a)
      .def(
          "_cholesky",
          [](Tensor x, bool is_upper) {
            return unlocked(
                [&](Caller caller) { return linalg::cholesky({x, caller}, triangle_of(is_upper)); });
          },
          "x"_a, "upper"_a)
      .def(
          "_matrix_power",
          [](Tensor x, int64_t power) {
            return unlocked([&](Caller caller) { return linalg::matrix_power({x, caller}, power); });
          },
          "x"_a, "n"_a);
}

void bind_factorizations(nb::module_& module) {
  using linalg::Factors;
  module.def("_det", &linalg::det, "x"_a)
      .def(
          "_slogdet",
          [](Arg x) {
            const auto [sign, logabsdet] = linalg::slogdet(x);
            return to_tuple({sign, logabsdet});
          },
          "x"_a)
      .def("_eigh", eigensystem<linalg::eigh>, "x"_a)
      .def("_eigvalsh", &linalg::eigvalsh, "x"_a)
      .def("_eig", eigensystem<linalg::eig>, "x"_a)
      .def("_eigvals", &linalg::eigvals, "x"_a)
      .def(
          "_qr",
          [](Arg x, const std::string& mode) {
            const auto [q, r] = linalg::qr(
                x, choice<Factors>("mode", mode,
                                   {{"reduced", Factors::reduced}, {"complete", Factors::complete}}));
            return to_tuple({q, r});
          },
          "x"_a, "mode"_a)
      .def(
          "_svd",
          [](Arg x, bool is_full) {
            const auto [u, s, vh] = linalg::svd(x, is_full ? Factors::complete : Factors::reduced);
            return to_tuple({u, s, vh});
          },
          "x"_a, "full_matrices"_a)
      .def("_svdvals", &linalg::svdvals, "x"_a)
      .def("_matrix_rank", &linalg::matrix_rank, "x"_a, "rtol"_a = nb::none())
      .def("_pinv", &linalg::pinv, "x"_a, "rtol"_a = nb::none())
      .def(
          "_lstsq",
          [](Arg a, const Tensor& b, const std::optional<Operand>& rcond) {
            const auto [solution, residuals, rank, singular_values] = linalg::lstsq(a, b, rcond);
            return to_tuple({solution, residuals, rank, singular_values});
          },
          "a"_a, "b"_a, "rcond"_a = nb::none());
}

void bind_matrix_norms(nb::module_& module) {
  module
      .def(
          "_vector_norm",
          [](Arg x, double ord, const std::optional<Axes>& axes, bool keeps) {
            return linalg::vector_norm(x, ord, axes, keeps ? keepdims : KeepDims::no);
          },
          "x"_a, "ord"_a, "axis"_a.none(), "keepdims"_a)
      .def(
          "_matrix_norm",
          [](Arg x, const GivenOrder& ord, bool keeps) {
            return linalg::matrix_norm(x, norm_order(ord), keeps ? keepdims : KeepDims::no);
          },
          "x"_a, "ord"_a, "keepdims"_a)
      .def(
          "_norm",
          [](Arg x, const std::optional<GivenOrder>& ord, const std::optional<Axes>& axes, bool keeps) {
            return linalg::norm(x, ord ? std::optional(norm_order(*ord)) : none, axes,
                                keeps ? keepdims : KeepDims::no);
          },
          "x"_a, "ord"_a.none(), "axis"_a.none(), "keepdims"_a);
}

}  // namespace

void bind_linalg(nb::module_& module) {
  bind_solvers(module);
  bind_factorizations(module);
  bind_matrix_norms(module);
  module.def("_trace_of_matrix", &linalg::trace, "x"_a, "offset"_a, "dtype"_a = nb::none())
      .def("_outer", &linalg::outer, "x1"_a, "x2"_a)
      .def("outer", &outer, "a"_a, "b"_a,
           "Each element of a times each of b, as a matrix. Both are flattened first.")
      .def("cross", &cross, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1,
           "The cross product along an axis of extent 3. The other axes broadcast.");
}

}  // namespace plait::python
