// Random numbers. Each is a function of a key and of its position, so it is fixed when its op is recorded,
// and is computed inside the kernel that uses it. docs/random.md defines the streams, which never change.
//
// Every draw has two forms. One takes a key first, and draws on the key's device: the same key gives the same
// values. The other takes the next key of the process's generator, and is refused inside trace.
#pragma once

#include <cstdint>
#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Restarts the generator, which all threads and devices share. Until this is called, each process has a seed
// of its own from the system, and so does each forked child.
void manual_seed(uint64_t seed);

// A key is a u64 tensor of rank 0.
[[nodiscard]] Tensor random_key(uint64_t seed, Device device = cpu, Caller = Caller::current());
// u64[count]: keys whose draws are independent of each other's and of this key's.
[[nodiscard]] Tensor split_key(Arg key, Extent count = 2);

// Uniform on [0, 1), in any float dtype. With none, in the default float.
[[nodiscard]] Tensor rand(const Shape& shape, std::optional<DType> dtype = none, Device device = cpu,
                          Caller = Caller::current());
[[nodiscard]] Tensor rand(Arg key, const Shape& shape, std::optional<DType> dtype = none);

// Normal, with mean 0 and variance 1.
[[nodiscard]] Tensor randn(const Shape& shape, std::optional<DType> dtype = none, Device device = cpu,
                           Caller = Caller::current());
[[nodiscard]] Tensor randn(Arg key, const Shape& shape, std::optional<DType> dtype = none);

// Uniform on the integers from `low` up to but not including `high`, which must all fit the dtype.
[[nodiscard]] Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype = i64,
                             Device device = cpu, Caller = Caller::current());
[[nodiscard]] Tensor randint(Arg key, int64_t low, int64_t high, const Shape& shape, DType dtype = i64);

// The numbers from 0 to count - 1, in a random order.
[[nodiscard]] Tensor randperm(Extent count, DType dtype = i64, Device device = cpu,
                              Caller = Caller::current());
[[nodiscard]] Tensor randperm(Arg key, Extent count, DType dtype = i64);

enum class Replacement : uint8_t { no, yes };
inline constexpr Replacement with_replacement = Replacement::yes;

// Draws `count` positions along the last axis, each as likely as its share of its row's weights. The result
// is i64, with `count` in place of that axis. Reading it throws if a row has a weight that is negative or not
// finite, or has too few positive ones.
[[nodiscard]] Tensor multinomial(Arg weights, Extent count, Replacement replacement = {});
[[nodiscard]] Tensor multinomial(Arg key, const Tensor& weights, Extent count, Replacement replacement = {});

}  // namespace plait
#pragma GCC visibility pop
