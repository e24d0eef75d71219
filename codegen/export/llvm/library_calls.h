// Sends an export's matrix products to cuBLASLt, which it opens at the first of them.
#pragma once

#include <utility>
#include <vector>

#include "codegen/export/llvm/routine.h"
#include "ir/kernel/matrix_product.h"

namespace plait::codegen::exporting {

class LibraryCalls {
 public:
  // The driver must be open before any of this code runs.
  LibraryCalls(const Unit& unit, llvm::Module& module);

  // Gives whether the product was queued. If not, the library is missing, has refused or has failed, and may
  // have written the result in part. `device` is that of the current context, as a word.
  llvm::Value* multiply(Routine& routine, const ir::MatrixProduct& product, llvm::Value* arguments,
                        llvm::Value* scratch, llvm::Value* device, llvm::Value* stream) const;

 private:
  std::vector<std::pair<ir::MatrixProduct, llvm::Function*>> functions_;
};

}  // namespace plait::codegen::exporting
