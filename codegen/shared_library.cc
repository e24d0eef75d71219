#include "codegen/shared_library.h"

#include <dlfcn.h>

namespace plait::codegen {

SharedLibrary::SharedLibrary(std::span<const std::string> files) {
  std::string complaint;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      file_ = file;
      return;
    }
    if (complaint.empty()) complaint = dlerror();
  }
  throw MissingLibrary(complaint);
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw MissingLibrary(file_ + " has no " + name);
  return address;
}

}  // namespace plait::codegen
