#include "tests/contractions/plain_attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <plait/plait.h>

#include "tests/support/random_tensor.h"

namespace plait {
namespace {

class PlainAttention {
 public:
  // A key that a query sees.
  struct Pair {
    int64_t key;  // among those of all heads
    double weight;
    double slope;  // of the score, by the dot
  };

  PlainAttention(const Operands& in, const AttentionOptions& options)
      : q(in.q.to_vector<double>()),
        k(in.k.to_vector<double>()),
        v(in.v.to_vector<double>()),
        rows(in.q.size(0) * in.q.size(1)),
        depth(in.q.size(2)),
        width(in.v.size(2)),
        options_(options),
        queries_(in.q.size(1)),
        keys_(in.k.size(1)),
        group_(in.q.size(0) / in.k.size(0)) {
    if (options.mask) mask_ = options.mask->to_vector<double>();
  }

  // Rows count the queries of all heads.
  std::vector<Pair> pairs_of(int64_t row) const {
    const double scale = options_.scale.value_or(1 / std::sqrt(depth));
    std::vector<Pair> pairs;
    double total = 0;
    for (int64_t key = 0; key < keys_; ++key) {
      const int64_t behind = row % queries_ + keys_ - queries_ - key;
      if ((options_.causal && behind < 0) || (options_.window && std::abs(behind) >= *options_.window))
        continue;
      const int64_t among_all = row / queries_ / group_ * keys_ + key;
      double score =
          scale * std::inner_product(&q[row * depth], &q[row * depth] + depth, &k[among_all * depth], 0.0);
      double slope = scale;
      if (options_.softcap) {
        slope /= std::pow(std::cosh(score / *options_.softcap), 2);
        score = *options_.softcap * std::tanh(score / *options_.softcap);
      }
      if (options_.mask) {
        // The mask lacks only leading axes.
        const double mask = mask_[(row * keys_ + key) % std::ssize(mask_)];
        score += options_.mask->dtype() == boolean ? std::log(mask) : mask;
      }
      if (std::exp(score) == 0) continue;
      total += pairs.emplace_back(Pair{among_all, std::exp(score), slope}).weight;
    }
    for (Pair& pair : pairs) pair.weight /= total;
    return pairs;
  }

  const Values q, k, v;
  const int64_t rows, depth, width;

 private:
  const AttentionOptions& options_;
  int64_t queries_;
  int64_t keys_;
  int64_t group_;
  Values mask_;
};

void add_scaled(double* to, double factor, const double* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

}  // namespace

Operands operands(int64_t heads, int64_t key_heads, int64_t queries, int64_t keys, int64_t depth,
                  int64_t width, DType dtype) {
  return {random_tensor({heads, queries, depth}, dtype, 1), random_tensor({key_heads, keys, depth}, dtype, 2),
          random_tensor({key_heads, keys, width}, dtype, 3)};
}

Values plain_attention(const Operands& in, const AttentionOptions& options) {
  const PlainAttention plain(in, options);
  const int64_t width = plain.width;
  Values result(plain.rows * width);
  for (int64_t row = 0; row < plain.rows; ++row) {
    for (const auto& pair : plain.pairs_of(row))
      add_scaled(&result[row * width], pair.weight, &plain.v[pair.key * width], width);
  }
  return result;
}

std::array<Values, 3> plain_attention_gradients(const Operands& in, const AttentionOptions& options,
                                                const Tensor& cotangent) {
  const PlainAttention plain(in, options);
  const int64_t depth = plain.depth, width = plain.width;
  const Values cotangents = cotangent.to_vector<double>();
  Values by_q(plain.q.size()), by_k(plain.k.size()), by_v(plain.v.size());
  for (int64_t row = 0; row < plain.rows; ++row) {
    const double* const g = &cotangents[row * width];
    const auto by_weight = [&](int64_t key) {
      return std::inner_product(g, g + width, &plain.v[key * width], 0.0);
    };
    const std::vector<PlainAttention::Pair> pairs = plain.pairs_of(row);
    double mean = 0;
    for (const auto& pair : pairs) mean += pair.weight * by_weight(pair.key);
    for (const auto& [key, weight, slope] : pairs) {
      const double by_dot = weight * (by_weight(key) - mean) * slope;
      add_scaled(&by_q[row * depth], by_dot, &plain.k[key * depth], depth);
      add_scaled(&by_k[key * depth], by_dot, &plain.q[row * depth], depth);
      add_scaled(&by_v[key * width], weight, g, width);
    }
  }
  return {by_q, by_k, by_v};
}

}  // namespace plait
