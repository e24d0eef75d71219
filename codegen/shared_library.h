// A library that may be absent, loaded while the program runs. It is never unloaded.
#pragma once

#include <span>
#include <stdexcept>
#include <string>

namespace plait::codegen {

class MissingLibrary : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

class SharedLibrary {
 public:
  // The first of the files that loads. Throws MissingLibrary, with the loader's complaint about the first.
  explicit SharedLibrary(std::span<const std::string> files);

  const std::string& file() const { return file_; }

  // Throws MissingLibrary.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
  std::string file_;
};

}  // namespace plait::codegen
