// Which thread of a warp holds which element in mma.sync and ldmatrix. tests/cute holds these against
// CuTe's, since a mistake that the kernels made too would otherwise go unseen.
#pragma once

namespace plait::fake_cuda {

struct Cell {
  int row;
  int column;
};

// A thread's elements are numbered through its registers, from the low bits up. A register holds `per_word`.

// The left operand has 16 rows, and the depth for its columns.
constexpr Cell left_cell(int thread, int element, int per_word) {
  const int word = element / per_word;
  return {thread / 4 + word % 2 * 8, (thread % 4 + word / 2 * 4) * per_word + element % per_word};
}

// The right operand has the depth for its rows, and 8 columns.
constexpr Cell right_cell(int thread, int element, int per_word) {
  return {(thread % 4 + element / per_word * 4) * per_word + element % per_word, thread / 4};
}

constexpr Cell sum_cell(int thread, int element) {
  return {thread / 4 + element / 2 * 8, thread % 4 * 2 + element % 2};
}

// In ldmatrix, the row is the thread that gave the address, and the column counts halves from there.
constexpr Cell loaded_cell(int thread, int element, bool transposes) {
  const int first_row = element / 2 * 8;
  const int across = thread % 4 * 2 + element % 2;
  return transposes ? Cell{first_row + across, thread / 4} : Cell{first_row + thread / 4, across};
}

}  // namespace plait::fake_cuda
