// What lets grad, vjp and trace take a lambda of plain tensors, as well as one of lists.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait::detail {

// Throws unless a function of `wanted` tensors is given as many.
void check_argument_count(const char* op, size_t wanted, size_t given, Caller caller);

template <class T>
concept IsTensor = std::same_as<std::remove_cvref_t<T>, Tensor>;

template <class Signature>
struct TensorParameters {};
template <class Result, IsTensor... Parameters>
struct TensorParameters<std::function<Result(Parameters...)>> {
  static constexpr size_t kCount = sizeof...(Parameters);
};

// Only a signature is looked at, so the body of a generic lambda is never compiled for the wrong types.
template <class F>
using SignatureOf = decltype(std::function{std::declval<F>()});

template <class F>
concept TakesPlainTensors = requires { TensorParameters<SignatureOf<F>>::kCount; };

// It does not take and give Tensors already.
template <class F>
concept PlainFunction = TakesPlainTensors<F> || IsTensor<typename SignatureOf<F>::result_type>;

inline Tensors as_list(Tensor result) { return {std::move(result)}; }
inline Tensors as_list(Tensors results) { return results; }
template <class Tuple>
  requires requires { std::tuple_size<Tuple>::value; }
Tensors as_list(Tuple results) {
  return std::apply([](auto&... each) { return Tensors{std::move(each)...}; }, results);
}

template <class F>
auto call_with_list(const char* op, F& function, const Tensors& list, Caller caller) {
  if constexpr (TakesPlainTensors<F>) {
    constexpr size_t kCount = TensorParameters<SignatureOf<F>>::kCount;
    check_argument_count(op, kCount, list.size(), caller);
    return [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
      return function(list[kPositions]...);
    }(std::make_index_sequence<kCount>());
  } else {
    return function(list);
  }
}

// It refers to the function.
template <class F>
auto on_lists(const char* op, F& function, Caller caller) {
  return [op, &function, caller](const Tensors& list) {
    return as_list(call_with_list(op, function, list, caller));
  };
}

// The same, but it keeps the function.
template <class F>
auto kept_on_lists(const char* op, F function, Caller caller) {
  return [op, function = std::move(function), caller](const Tensors& list) mutable {
    return as_list(call_with_list(op, function, list, caller));
  };
}

// A function of as many plain tensors as there are types, with the line that passed it.
template <class... Arguments>
using PlainLoss = std::type_identity_t<Located<std::function<Tensor(const Arguments&...)>>>;

// One tensor by itself, and several as a tuple.
template <size_t kCount>
auto from_list(Tensors list) {
  if constexpr (kCount == 1) {
    return std::move(list.front());
  } else {
    return [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
      return std::tuple(std::move(list[kPositions])...);
    }(std::make_index_sequence<kCount>());
  }
}

}  // namespace plait::detail
#pragma GCC visibility pop
