#include <string>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using Binary = Tensor (*)(Operand, Operand);

Tensor equal_elements(Operand a, Operand b) { return a.lend() == b.lend(); }

// Else the other library would compute the tensor and give an array of its own, and == on a list be False.
nb::object refuse_foreign_array(nb::handle /*self*/, nb::handle other) {
  if (!PyList_Check(other.ptr()) && !PyTuple_Check(other.ptr()) && !nb::hasattr(other, "__dlpack__"))
    return nb::not_implemented();
  throw nb::type_error(nb::str("a tensor does not mix with a {}: convert it with plait.asarray")
                           .format(nb::inst_name(other))
                           .c_str());
}

template <class Function>
void def_operator(TensorClass& tensor, const std::string& name, Function function) {
  const std::string signature = "def " + name + "(self, other: typing.NoReturn, /) -> Tensor";
  tensor.def(name.c_str(), function, nb::is_operator());
  tensor.def(name.c_str(), refuse_foreign_array, nb::is_operator(), nb::sig(signature.c_str()));
}

Tensor matrix_product(Operand target, Operand other) {
  Tensor product = matmul({*target.tensor(), other.caller()}, *other.tensor());
  if (product.shape() != target.tensor()->shape())
    throw nb::value_error(nb::str("cannot put a result of shape {} into a tensor of shape {}")
                              .format(product.shape(), target.tensor()->shape())
                              .c_str());
  return product;
}

ArrayObject update(nb::handle_t<Array> self, const char* name, Binary op, const Operand& other) {
  TraceScope::check_assigned(other);
  Array& target = *Array::in(self);
  if (target.is_element()) {
    Tensor changed = target.value();
    detail::assign_result(changed, name, op, other);
    return Array::make_element(std::move(changed));
  }
  if (target.stands_alone()) {
    detail::assign_result(target.own_value(), name, op, other);
  } else {
    const Operand own = other;  // NOLINT(performance-unnecessary-copy-initialization): it keeps the tensor
    target.update([&](Tensor& value) { detail::assign_result(value, name, op, own); }, other.caller());
  }
  return nb::borrow(self);
}

template <Binary kOp>
void def_arithmetic(TensorClass& tensor, const std::string& name, const char* compound) {
  def_operator(tensor, "__" + name + "__",
               [](Arg a, Operand b) { return kOp({a.tensor(), a.caller()}, b.lend()); });
  def_operator(tensor, "__r" + name + "__",
               [](const Tensor& b, Operand a) { return kOp(a.lend(), {b, a.caller()}); });
  def_operator(tensor, "__i" + name + "__", [compound](nb::handle_t<Array> self, Operand other) {
    return update(self, compound, kOp, other);
  });
}

template <Binary kOp>
void def_comparison(TensorClass& tensor, const std::string& name) {
  def_operator(tensor, name, [](const Tensor& a, Operand b) { return kOp({a, b.caller()}, b.lend()); });
}

}  // namespace

void bind_operators(TensorClass& tensor) {
  def_arithmetic<add>(tensor, "add", "+=");
  def_arithmetic<subtract>(tensor, "sub", "-=");
  def_arithmetic<multiply>(tensor, "mul", "*=");
  def_arithmetic<divide>(tensor, "truediv", "/=");
  def_arithmetic<remainder>(tensor, "mod", "%=");
  def_arithmetic<bitwise_and>(tensor, "and", "&=");
  def_arithmetic<bitwise_or>(tensor, "or", "|=");
  def_arithmetic<bitwise_xor>(tensor, "xor", "^=");
  def_arithmetic<bitwise_left_shift>(tensor, "lshift", "<<=");
  def_arithmetic<bitwise_right_shift>(tensor, "rshift", ">>=");
  def_arithmetic<floor_divide>(tensor, "floordiv", "//=");
  def_arithmetic<pow>(tensor, "pow", "**=");

  def_comparison<equal_elements>(tensor, "__eq__");
  def_comparison<not_equal>(tensor, "__ne__");
  def_comparison<less>(tensor, "__lt__");
  def_comparison<less_equal>(tensor, "__le__");
  def_comparison<greater>(tensor, "__gt__");
  def_comparison<greater_equal>(tensor, "__ge__");

  def_operator(tensor, "__matmul__", &matmul);
  def_operator(tensor, "__rmatmul__", [](const Tensor& b, Arg a) { return matmul(a, b); });
  def_operator(tensor, "__imatmul__", [](nb::handle_t<Array> self, Arg other) {
    return update(self, "@=", matrix_product, {other.tensor(), other.caller()});
  });

  tensor.def("__neg__", &negative)
      .def("__pos__", &positive)
      .def("__abs__", static_cast<Tensor (*)(Arg)>(abs))
      .def("__invert__", &bitwise_invert)
      .def("__contains__", [](const Tensor& x, Operand value) {
        return unlocked(
            [found = (value == x).any(value.caller())](Caller caller) { return found.item<bool>(caller); });
      });
  tensor.attr("__hash__") = nb::none();
  // So that NumPy's operators leave a mixed expression to those above.
  tensor.attr("__array_priority__") = 1000;
}

}  // namespace plait::python
