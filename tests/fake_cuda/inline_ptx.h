// Turns the asm statements of CUDA source into calls of the prelude's functions.
#pragma once

#include <string>

namespace plait::fake_cuda {

// asm("a.b %0, [%1], 4;" : "=f"(result) : "l"(x));  ->  ptx::a_b(result, x, 4);
// The arguments come in the order of the instruction's own operands, so a misplaced one gives a wrong result.
std::string without_asm(const std::string& source);

}  // namespace plait::fake_cuda
