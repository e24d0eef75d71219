#include "passes/strategies/fourier/line_transform.h"

#include <algorithm>
#include <utility>

#include "passes/strategies/fourier/limits.h"

namespace plait::passes {
namespace {

using Direction = ir::Fourier::Kind;

// A larger butterfly does not fit the registers.
constexpr int kMaxCompositeRadix = 10;

// A backward transform is a forward one with the real and the imaginary parts swapped, before and after.
ComplexValue swapped_if(bool swaps, ComplexValue value) {
  return swaps ? ComplexValue{value.imag, value.real} : value;
}

}  // namespace

void for_each_share(Scope& scope, const LineThreads& threads, const Expr& count,
                    absl::FunctionRef<void(Scope&, const Expr&)> body) {
  const Expr rounds = is_multiple_of(count, threads.count) ? floor_div(count, threads.count)
                                                           : ceil_div(count - threads.number, threads.count);
  scope.repeat(ir::LoopKind::serial, 0, rounds,
               [&](Scope& inner, const Expr& round) { body(inner, round * threads.count + threads.number); });
}

// The fewest stages, and then the most even ones. The last has no twiddle factors, so it takes the largest.
std::vector<int> radices_of(int64_t length) {
  std::vector<int> primes;
  for (int factor = 2; length > 1; ++factor) {
    for (; length % factor == 0; length /= factor) primes.insert(primes.begin(), factor);
  }
  for (size_t count = primes.empty() ? 0 : 1;; ++count) {
    std::vector<int> radices(count, 1);
    bool fits = true;
    for (auto prime = primes.begin(); fits && prime != primes.end(); ++prime) {
      int& least = *std::ranges::min_element(radices);
      fits = least == 1 || least * *prime <= kMaxCompositeRadix;
      least *= *prime;
    }
    std::ranges::sort(radices);
    if (fits) return radices;
  }
}

LineTransform::LineTransform(const Scope& root, const ir::Fourier& fourier, DType dtype, LineStorage storage)
    : fourier_(fourier),
      dtype_(dtype),
      storage_(std::move(storage)),
      length_(complex_length(fourier)),
      staged_(staged_length(fourier)) {
  add_tables(root);
}

bool LineTransform::is_backward() const {
  return fourier_.kind == Direction::backward || fourier_.kind == Direction::to_real;
}

// Its digits, reversed. The highest frequency of a real signal goes into the spare element.
int64_t LineTransform::position_of_frequency(int64_t frequency) const {
  if (frequency == length_ || convolves()) return frequency;
  int64_t position = 0;
  for (const Stage& stage : stages_) {
    position += frequency % stage.radix * stage.stride;
    frequency /= stage.radix;
  }
  return position;
}

std::complex<double> LineTransform::chirp(int64_t position) const {
  return root_of_unity(position * position % (2 * length_), 2 * length_);
}

// Of the conjugate chirp, at positive and negative distances. It takes the same stages as the kernel's lines
// do, and is divided by their length for the way back.
std::vector<std::complex<double>> LineTransform::filter_spectrum() const {
  using Wide = std::complex<long double>;
  std::vector<Wide> roots(staged_), filter(staged_);
  for (int64_t k = 0; k < staged_; ++k) {
    roots[k] = root_of_unity(k, staged_);
    if (const int64_t distance = std::min(k, staged_ - k); distance < length_)
      filter[k] = Wide(std::conj(chirp(distance))) / static_cast<long double>(staged_);
  }
  for (const Stage& stage : stages_) {
    const int64_t block = stage.radix * stage.stride;
    const std::vector<Wide> before = std::exchange(filter, std::vector<Wide>(staged_));
    for (int64_t k = 0; k < staged_; ++k) {
      const int64_t row = k % block / stage.stride;
      for (int64_t j = k % stage.stride; j < block; j += stage.stride)
        filter[k] += before[k - k % block + j] * roots[j * row % block * (staged_ / block)];
    }
  }
  std::vector<std::complex<double>> rounded(staged_);
  for (int64_t k = 0; k < staged_; ++k) rounded[k] = static_cast<std::complex<double>>(filter[k]);
  return rounded;
}

void LineTransform::add_tables(const Scope& root) {
  std::vector<uint64_t> twiddles;
  const auto add_twiddle = [&](std::complex<double> value) {
    for (const double part : {value.real(), value.imag()})
      twiddles.push_back(ir::Literal::from_double(part, dtype_).bits);
  };
  int64_t block = staged_;
  for (const int radix : radices_of(staged_)) {
    const int64_t stride = block / radix;
    stages_.push_back({radix, stride, std::ssize(twiddles) / 2});
    for (int64_t column = 0; stride > 1 && column < stride; ++column) {
      for (int row = 1; row < radix; ++row) add_twiddle(root_of_unity(column * row, block));
    }
    block = stride;
  }
  first_real_twiddle_ = std::ssize(twiddles) / 2;
  for (int64_t frequency = 0; is_real(fourier_) && frequency <= length_ / 2; ++frequency) {
    // A further quarter turn multiplies by -i.
    const std::complex<double> root_by_i =
        root_of_unity(4 * frequency + fourier_.length, 4 * fourier_.length);
    add_twiddle(fourier_.kind == Direction::from_real ? root_by_i / 2.0 : std::conj(root_by_i));
  }
  if (convolves()) {
    first_of_chirp_ = std::ssize(twiddles) / 2;
    for (int64_t position = 0; position < length_; ++position) add_twiddle(chirp(position));
    first_of_filter_ = std::ssize(twiddles) / 2;
    std::ranges::for_each(filter_spectrum(), add_twiddle);
  }
  if (!twiddles.empty()) twiddles_ = root.add_table(dtype_, std::move(twiddles));

  // A real result has the parts of each complex element one after the other.
  std::vector<uint64_t> places;
  const int per_element = result_side(fourier_).is_complex ? 1 : 2;
  for (int64_t k = 0; k < result_side(fourier_).extent; ++k) {
    places.push_back(storage_.place(position_of_frequency(k / per_element)).constant_term() +
                     k % per_element * storage_.to_imaginary);
  }
  places_ = root.add_table(DType::i32, std::move(places));
}

ir::Access LineTransform::in_order(const Expr& position, const Expr& line) const {
  return {storage_.memory, storage_.place(position) + line, {}};
}

ir::Access LineTransform::operand_at(const Scope& scope, const Expr& position, int part,
                                     const Expr& line) const {
  const bool is_packed = !operand_side(fourier_).is_complex;
  ir::Access access = in_order(is_packed ? floor_div(position, 2) : position, line);
  access.index =
      scope.bounds().simplify(access.index + (is_packed ? mod(position, 2) : part) * storage_.to_imaginary);
  return access;
}

ir::Access LineTransform::result_at(const Scope& scope, const Expr& position, const Expr& part,
                                    const Expr& line) const {
  return {.memory = storage_.memory,
          .index = part * storage_.to_imaginary + line,
          .offset = scope.load({places_, position, {}}, 1)};
}

ComplexValue LineTransform::load(const Scope& scope, ir::Access real) const {
  ir::Access imag = real;
  imag.index = imag.index + storage_.to_imaginary;
  return {scope.load(std::move(real), storage_.lanes), scope.load(std::move(imag), storage_.lanes)};
}

void LineTransform::store(const Scope& scope, ir::Access real, ComplexValue value) const {
  ir::Access imag = real;
  imag.index = imag.index + storage_.to_imaginary;
  scope.add(ir::Store{std::move(real), value.real, storage_.lanes});
  scope.add(ir::Store{std::move(imag), value.imag, storage_.lanes});
}

ComplexValue LineTransform::twiddle(const Scope& scope, const Expr& number) const {
  return {scope.load({twiddles_, 2 * number, {}}, 1), scope.load({twiddles_, 2 * number + 1, {}}, 1)};
}

LineTransform::Way LineTransform::first_way_of(const Stage& stage) const {
  return convolves() && stage.stride == 1 ? Way::there_and_back : Way::there;
}

// The way back undoes the way there, but for a factor of the radix.
void LineTransform::butterfly(Scope& scope, const Stage& stage, Way way, const Expr& block,
                              const Expr& column, const Expr& line) const {
  const ComplexArithmetic arithmetic(scope, dtype_);
  const auto place = [&](int row) { return in_order(block + column + row * stage.stride, line); };
  const auto twiddled = [&](int row, ComplexValue value) {
    if (row == 0 || stage.stride == 1) return value;
    return arithmetic.multiply(value,
                               twiddle(scope, stage.first_twiddle + column * (stage.radix - 1) + row - 1));
  };
  std::vector<ComplexValue> values(stage.radix);
  for (int row = 0; row < stage.radix; ++row) {
    values[row] = swapped_if(is_backward() != (way == Way::back), load(scope, place(row)));
    if (way == Way::back) values[row] = twiddled(row, values[row]);
  }
  values = arithmetic.butterfly(values);
  if (way == Way::there_and_back) {
    for (int row = 0; row < stage.radix; ++row)
      values[row] =
          swapped_if(true, arithmetic.multiply(values[row], twiddle(scope, first_of_filter_ + block + row)));
    values = arithmetic.butterfly(values);
  }
  for (int row = 0; row < stage.radix; ++row) {
    const ComplexValue value = way == Way::there ? twiddled(row, values[row]) : values[row];
    store(scope, place(row), swapped_if(is_backward() != (way != Way::there), value));
  }
}

// Each block is finished before the next begins, so the later stages stay in the nearest cache.
void LineTransform::depth_first(Scope& scope, size_t stage, const Expr& block, const Expr& line) const {
  if (stage == stages_.size()) return;
  const Stage& own = stages_[stage];
  const auto butterflies = [&](Way way) {
    scope.repeat(ir::LoopKind::serial, 0, own.stride,
                 [&](Scope& inner, const Expr& column) { butterfly(inner, own, way, block, column, line); });
  };
  butterflies(first_way_of(own));
  if (own.stride == 1) return;
  scope.repeat(ir::LoopKind::serial, 0, own.radix, [&](Scope& inner, const Expr& row) {
    depth_first(inner, stage + 1, block + row * own.stride, line);
  });
  if (convolves()) butterflies(Way::back);
}

void LineTransform::multiply_by_chirp(Scope& scope, const Expr& position, const Expr& line) const {
  const ComplexValue value = swapped_if(is_backward(), load(scope, in_order(position, line)));
  const ComplexValue product =
      ComplexArithmetic(scope, dtype_).multiply(value, twiddle(scope, first_of_chirp_ + position));
  store(scope, in_order(position, line), swapped_if(is_backward(), product));
}

// The even elements of a real signal were the real parts, and the odd ones the imaginary parts. With
// a = Z[k] and b = conj(Z[m - k]), their spectra are (a + b) / 2 and (a - b) / 2i. One butterfly joins those.
void LineTransform::split_spectrum(Scope& scope, const Expr& frequency, const Expr& line) const {
  const ComplexArithmetic arithmetic(scope, dtype_);
  const ir::Access low = result_at(scope, frequency, 0, line);
  const ComplexValue a = load(scope, low);
  const Expr mirror = min(length_ - frequency, length_ * frequency);  // 0 is its own
  const ComplexValue b = arithmetic.conjugate(load(scope, result_at(scope, mirror, 0, line)));
  const ComplexValue even = arithmetic.scale(arithmetic.add(a, b), 0.5);
  const ComplexValue odd =
      arithmetic.multiply(arithmetic.subtract(a, b), twiddle(scope, first_real_twiddle_ + frequency));
  store(scope, low, arithmetic.add(even, odd));
  // The conjugate, by a subtraction that leaves a zero positive.
  ComplexValue high = arithmetic.subtract(even, odd);
  high.imag = scope.compute(ir::Op::sub, {scope.constant(0, dtype_), high.imag});
  store(scope, result_at(scope, length_ - frequency, 0, line), high);
}

// The reverse, without the halving.
void LineTransform::join_spectrum(Scope& scope, const Expr& frequency, const Expr& line) const {
  const ComplexArithmetic arithmetic(scope, dtype_);
  const ValueId is_at_the_ends = scope.predicate({-frequency});
  const auto load_at = [&](const Expr& position) {
    ComplexValue value = load(scope, in_order(position, line));
    value.imag = scope.select(is_at_the_ends, scope.constant(0, dtype_), value.imag);
    return value;
  };
  const ComplexValue a = load_at(frequency);
  const ComplexValue b = arithmetic.conjugate(load_at(length_ - frequency));
  const ComplexValue even = arithmetic.add(a, b);
  const ComplexValue odd =
      arithmetic.multiply(arithmetic.subtract(a, b), twiddle(scope, first_real_twiddle_ + frequency));
  store(scope, in_order(frequency, line), arithmetic.add(even, odd));
  store(scope, in_order(length_ - frequency, line), arithmetic.conjugate(arithmetic.subtract(even, odd)));
}

void LineTransform::run(Scope& scope, const Expr& line, const LineThreads& threads) const {
  const bool is_on_gpu = scope.target().is_gpu();
  const auto pass = [&](int64_t count, absl::FunctionRef<void(Scope&, const Expr&)> body) {
    for_each_share(scope, threads, count, body);
    if (is_on_gpu) scope.add(ir::Barrier{});
  };
  if (fourier_.kind == Direction::to_real)
    pass(length_ / 2 + 1,
         [&](Scope& inner, const Expr& frequency) { join_spectrum(inner, frequency, line); });
  const auto chirp_pass = [&] {
    pass(length_, [&](Scope& inner, const Expr& position) { multiply_by_chirp(inner, position, line); });
  };
  const auto stage_pass = [&](const Stage& stage, Way way) {
    pass(staged_ / stage.radix, [&](Scope& inner, const Expr& number) {
      const Expr block =
          inner.bounds().simplify(floor_div(number, stage.stride)) * stage.stride * stage.radix;
      butterfly(inner, stage, way, block, inner.bounds().simplify(mod(number, stage.stride)), line);
    });
  };

  if (convolves()) {
    chirp_pass();
    const ValueId zero = scope.constant(0, dtype_);
    pass(staged_ - length_, [&](Scope& inner, const Expr& number) {
      store(inner, in_order(length_ + number, line), {zero, zero});
    });
  }
  if (is_on_gpu) {
    for (const Stage& stage : stages_) stage_pass(stage, first_way_of(stage));
    for (auto stage = std::ssize(stages_) - 2; convolves() && stage >= 0; --stage)
      stage_pass(stages_[stage], Way::back);
  } else {
    depth_first(scope, 0, 0, line);
  }
  if (convolves()) chirp_pass();
  if (fourier_.kind == Direction::from_real)
    pass(length_ / 2 + 1,
         [&](Scope& inner, const Expr& frequency) { split_spectrum(inner, frequency, line); });
}

}  // namespace plait::passes
