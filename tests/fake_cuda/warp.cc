#include "tests/fake_cuda/warp.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/literal.h"
#include "tests/fake_cuda/fault.h"
#include "tests/fake_cuda/fragments.h"

namespace plait::fake_cuda {
namespace {

using Calls = std::span<WarpCall* const>;
using Element = WarpCall::Element;

constexpr int kThreads = 32;

void shuffle(Calls calls) {
  std::array<unsigned long long, kThreads> offered{};
  std::ranges::transform(calls, offered.begin(), &WarpCall::bits);
  for (WarpCall* call : calls) {
    if (call->source >= calls.size()) fault("a shuffle names a thread that its warp does not have");
    call->bits = offered.at(call->source);
  }
}

void vote(Calls calls) {
  unsigned long long all = 0;
  for (size_t thread = 0; thread < calls.size(); ++thread) all |= calls[thread]->bits << thread;
  for (WarpCall* call : calls) call->bits = all;
}

void load_matrices(Calls calls, unsigned warp, SharedMemory& shared) {
  constexpr int kRowBytes = 16;
  const int matrices = calls[0]->matrices;
  for (int row = 0; row < 8 * matrices; ++row) {
    if (calls[row]->address % kRowBytes != 0) fault("a row of ldmatrix is misaligned");
    // Several threads get a part of it.
    for (const int reader : {0, kThreads - 1})
      shared.touch(warp * kThreads + reader, calls[row]->address, kRowBytes, Touch::read);
  }
  for (int thread = 0; thread < kThreads; ++thread) {
    std::array<uint16_t, 8> halves{};
    for (int element = 0; element < 2 * matrices; ++element) {
      const auto [row, column] = loaded_cell(thread, element, calls[0]->transposes);
      std::memcpy(&halves.at(element), shared.data() + calls[row]->address + sizeof(uint16_t) * column,
                  sizeof(uint16_t));
    }
    std::memcpy(calls[thread]->d, halves.data(), sizeof halves);
  }
}

int elements_per_word(Element type) { return type == Element::tf32 ? 1 : type <= Element::bf16 ? 2 : 4; }

double element_of(const unsigned* words, int element, Element type) {
  const int per_word = elements_per_word(type);
  const uint32_t bits = words[element / per_word] >> (element % per_word * 32 / per_word);
  switch (type) {
    case Element::f16:
      return ir::Literal{ir::DType::f16, bits & 0xffff}.to_double();
    case Element::bf16:
      return std::bit_cast<float>(bits << 16);
    case Element::tf32:
      return std::bit_cast<float>(bits & ~0x1fffU);
    case Element::s8:
      return static_cast<int8_t>(bits);
    case Element::u8:
      break;
  }
  return static_cast<uint8_t>(bits);
}

// Products are exact. PTX leaves the rounding of their sum open, and the hardware is known to cut it off.
float toward_zero(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::isfinite(nearest) && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F)
                                                                     : nearest;
}

void mma(Calls calls) {
  const int per_word = elements_per_word(calls[0]->left);
  std::array<std::array<double, 32>, 16> rows;
  std::array<std::array<double, 32>, 8> columns;
  for (int thread = 0; thread < kThreads; ++thread) {
    const WarpCall& call = *calls[thread];
    for (int element = 0; element < 4 * per_word; ++element) {
      const auto [row, depth] = left_cell(thread, element, per_word);
      rows[row][depth] = element_of(call.a, element, call.left);
    }
    for (int element = 0; element < 2 * per_word; ++element) {
      const auto [depth, column] = right_cell(thread, element, per_word);
      columns[column][depth] = element_of(call.b, element, call.right);
    }
  }
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int element = 0; element < 4; ++element) {
      const auto [row, column] = sum_cell(thread, element);
      double sum = 0;
      for (int depth = 0; depth < 8 * per_word; ++depth) sum += rows[row][depth] * columns[column][depth];
      unsigned& word = calls[thread]->d[element];
      word = per_word == 4 ? word + static_cast<int32_t>(sum)
                           : std::bit_cast<unsigned>(toward_zero(sum + std::bit_cast<float>(word)));
    }
  }
}

}  // namespace

void execute_in_warp(std::span<WarpCall* const> calls, unsigned warp, SharedMemory& shared) {
  for (const WarpCall* call : calls) {
    if (call->kind != calls[0]->kind) fault("threads disagree about an instruction of their warp");
    if (call->members != (uint64_t{1} << calls.size()) - 1)
      fault("an instruction names threads that its warp does not have");
  }
  switch (calls[0]->kind) {
    case WarpCall::Kind::barrier:
      return shared.pass_warp_barrier(warp);
    case WarpCall::Kind::shuffle:
      return shuffle(calls);
    case WarpCall::Kind::vote:
      return vote(calls);
    case WarpCall::Kind::load_matrices:
      return load_matrices(calls, warp, shared);
    case WarpCall::Kind::mma:
      return mma(calls);
  }
}

}  // namespace plait::fake_cuda
