#include "ir/check.h"

#include <string>

namespace plait::ir {

void fail(std::string_view message, std::source_location where) {
  const std::string_view path = where.file_name();
  throw InternalError("internal error in plait (" + std::string(path.substr(path.rfind('/') + 1)) + ":" +
                      std::to_string(where.line()) + "): " + std::string(message));
}

}  // namespace plait::ir
