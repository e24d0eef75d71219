// Places in the user's program.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string_view>

#pragma GCC visibility push(default)
namespace plait {

// The line that called an op. Ops take it as a defaulted last parameter, or inside an Arg or an Operand.
class Caller {
 public:
  // No place: its line is 0.
  Caller() = default;
  Caller(std::source_location place) : word_(std::bit_cast<uintptr_t>(place)) {}
  static Caller current(std::source_location place = std::source_location::current()) { return place; }

  // For bindings to other languages. Each different place takes memory for the life of the process.
  static Caller at(std::string_view file, uint32_t line, uint32_t column = 0);
  // For a file that has no lines, such as a model: its item of this number, from 1, which goes by its name.
  static Caller named(std::string_view file, uint32_t number, std::string_view name);

  const char* file_name() const { return is_foreign() ? foreign().file : native().file_name(); }
  uint32_t line() const { return is_foreign() ? foreign().line : native().line(); }
  uint32_t column() const { return is_foreign() ? foreign().column : native().column(); }
  // Empty, unless `named` made it.
  const char* name() const { return is_foreign() ? foreign().name : ""; }

 private:
  struct Place {
    const char* file;
    uint32_t line;
    uint32_t column;
    const char* name;
  };

  static Caller foreign_place(std::string_view file, uint32_t line, uint32_t column, std::string_view name);

  bool is_foreign() const { return (word_ & 1) != 0; }
  const Place& foreign() const { return *std::bit_cast<const Place*>(word_ - 1); }
  std::source_location native() const { return std::bit_cast<std::source_location>(word_); }

  // A source_location, which is one aligned pointer, or the address of a Place plus 1.
  uintptr_t word_ = 0;
};

// Runs `body`. The ops that it records on this thread, and their errors, carry this place instead of their
// own. It is for code that records on behalf of another program, as an importer does.
void attributed_to(Caller place, const std::function<void()>& body);

}  // namespace plait
#pragma GCC visibility pop
