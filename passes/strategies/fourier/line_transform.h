// The transform of lines that lie in a kernel's own memory: mixed-radix decimation in frequency, in place.
// The operand is in its natural order, and a table says where each result has ended up.
//
// A length with a large prime factor takes Bluestein's algorithm. Its convolution runs the stages forwards,
// multiplies by the filter's spectrum in the order that they leave, and runs them backwards.
//
// On a CPU each lane of a vector has a line of its own, so the stages need no shuffle, and a twiddle factor
// is one scalar for all lanes. On a GPU the threads of a block share out the butterflies.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ir/graph/fourier.h"
#include "passes/strategies/fourier/butterfly.h"

namespace plait::passes {

// Where a task keeps its lines. It has room for one more element than the staged length.
struct LineStorage {
  int memory = 0;
  int lanes = 1;
  // Of the real part of a complex element of the first line. Each next line is one further.
  std::function<Expr(const Expr& position)> place;
  int64_t to_imaginary = 0;  // from there to its imaginary part
};

// Those of a GPU's threads that work on one line.
struct LineThreads {
  int count = 1;
  Expr number;
};

// Gives each thread its share of the numbers below `count`. On a CPU that is all of them.
void for_each_share(Scope& scope, const LineThreads& threads, const Expr& count,
                    absl::FunctionRef<void(Scope& inner, const Expr& number)> body);

// Of the stages, in order.
std::vector<int> radices_of(int64_t length);

class LineTransform {
 public:
  // Adds the tables to the kernel.
  LineTransform(const Scope& root, const ir::Fourier& fourier, DType dtype, LineStorage storage);

  // In these three, `line` is the lane on a CPU, and the thread's line on a GPU.
  ir::Access operand_at(const Scope& scope, const Expr& position, int part, const Expr& line) const;
  void run(Scope& scope, const Expr& line, const LineThreads& threads = {}) const;
  ir::Access result_at(const Scope& scope, const Expr& position, const Expr& part, const Expr& line) const;

 private:
  struct Stage {
    int radix;
    int64_t
        stride;  // between the elements of a butterfly. A block of radix * stride is one smaller transform
    int64_t first_twiddle;
  };

  // Of a butterfly. The last stage of a convolution goes there and back at once.
  enum class Way : uint8_t { there, back, there_and_back };

  bool is_backward() const;
  bool convolves() const { return staged_ != length_; }
  Way first_way_of(const Stage& stage) const;
  std::complex<double> chirp(int64_t position) const;
  std::vector<std::complex<double>> filter_spectrum() const;
  int64_t position_of_frequency(int64_t frequency) const;
  void add_tables(const Scope& root);

  ComplexValue load(const Scope& scope, ir::Access real) const;
  void store(const Scope& scope, ir::Access real, ComplexValue value) const;
  ComplexValue twiddle(const Scope& scope, const Expr& number) const;
  ir::Access in_order(const Expr& position, const Expr& line) const;

  void butterfly(Scope& scope, const Stage& stage, Way way, const Expr& block, const Expr& column,
                 const Expr& line) const;
  void depth_first(Scope& scope, size_t stage, const Expr& block, const Expr& line) const;
  void multiply_by_chirp(Scope& scope, const Expr& position, const Expr& line) const;
  void split_spectrum(Scope& scope, const Expr& frequency, const Expr& line) const;
  void join_spectrum(Scope& scope, const Expr& frequency, const Expr& line) const;

  ir::Fourier fourier_;
  DType dtype_;
  LineStorage storage_;
  int64_t length_;  // of the complex transform
  int64_t staged_;  // the same, or the length of its convolution
  std::vector<Stage> stages_;
  // In the table of twiddle factors.
  int64_t first_real_twiddle_ = 0;
  int64_t first_of_chirp_ = 0;
  int64_t first_of_filter_ = 0;
  int twiddles_ = -1;
  int places_ = -1;
};

}  // namespace plait::passes
