#include "codegen/export/names.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <algorithm>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

namespace plait::codegen::exporting {
namespace {

constexpr size_t kMaxNameLength = 128;

// The keywords of both languages, and the lower-case macros of their standard headers and of GCC.
constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum errno explicit export extern false float for"
    " friend goto i386 if imaginary inline int linux long math_errhandling mutable namespace new noexcept"
    " noreturn not not_eq nullptr offsetof operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std"
    " stderr stdin stdout struct switch template this thread_local throw true try typedef typeid typename"
    " typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq plait_threads I ";

bool is_name_character(char character) { return absl::ascii_isalnum(character) || character == '_'; }

bool is_reserved(std::string_view name) {
  const bool is_like_a_type = name.ends_with("_t");
  const bool is_like_a_macro = name.size() > 2 && std::ranges::none_of(name, absl::ascii_islower);
  return is_like_a_type || is_like_a_macro ||
         kReservedWords.find(absl::StrCat(" ", std::string(name), " ")) != std::string_view::npos;
}

// A function of such a name would stand in for the library's own, in the whole program and in its kernels.
bool is_in_the_c_library(const std::string& name) {
  void* const library = dlopen(LIBM_SO, RTLD_LAZY);  // a search of it reaches libc too
  if (library == nullptr) return false;
  const bool found = dlsym(library, name.c_str()) != nullptr;
  dlclose(library);
  return found;
}

}  // namespace

void check_function_name(std::string_view name) {
  const std::string text(name);
  const auto refuse = [&](const char* reason) {
    throw std::invalid_argument(absl::StrCat("'", text, "' cannot name an exported function: ", reason));
  };
  if (name.empty() || !absl::ascii_isalpha(name.front()) || !std::ranges::all_of(name, is_name_character))
    refuse("a name is a letter, and then letters, digits and underscores");
  if (name.size() > kMaxNameLength) refuse("it is too long");
  if (is_reserved(name) || name == "main")
    refuse("in C or C++ it is reserved, or is spelled as types or macros are");
  if (name == "c" || name == "m" || is_in_the_c_library(text)) refuse("the C library has that name");
}

std::string ParameterNames::claim(std::string_view wanted) {
  std::string name(wanted);
  std::ranges::replace_if(name, [](char character) { return !is_name_character(character); }, '_');
  if (name.empty() || !absl::ascii_isalpha(name.front())) name.insert(0, "arg");
  if (is_reserved(name)) name += '_';
  const std::string stem = name.ends_with('_') ? name : name + '_';
  for (int number = 2; !taken_.insert(name).second; ++number) name = absl::StrCat(stem, number);
  return name;
}

}  // namespace plait::codegen::exporting
