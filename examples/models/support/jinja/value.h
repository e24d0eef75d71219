// A value in a template. It behaves as its Python counterpart does, or throws.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace models::jinja {

class Value;
struct Arguments;
using Values = std::vector<Value>;
using Members = std::vector<std::pair<std::string, Value>>;  // in the order of insertion

enum class Kind {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kString,
  kList,
  kTuple,
  kIterator,  // a generator, a range or a dict's view; it can be read once, and has no other use
  kDict,
  kNamespace,  // the only value that changes; its copies share their members
  kLoop,
  kFunction,
  kUnknown,  // a variable whose value the caller cannot tell, so that it must not be read
};

class Value {
 public:
  using Function = std::function<Value(const Arguments&)>;

  explicit Value(Kind kind = Kind::kUndefined);
  template <std::integral T>
  Value(T number)
      : kind_(std::same_as<T, bool> ? Kind::kBool : Kind::kInteger), number_(static_cast<int64_t>(number)) {}
  Value(std::string text);
  Value(const char* text) : Value(std::string(text)) {}
  Value(Kind kind, Values elements);
  Value(Kind kind, const Members& members);
  explicit Value(Function function);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_number() const { return is(Kind::kInteger) || is(Kind::kBool); }
  bool is_list_or_tuple() const { return is(Kind::kList) || is(Kind::kTuple); }
  // For messages, such as "a string".
  std::string describe() const;

  // Each throws for another kind.
  int64_t integer() const;
  const std::string& text() const;
  const Members& members() const;
  Value call(const Arguments& arguments) const;

  // Python's bool(), str(), list() and ==.
  bool is_true() const;
  std::string to_string() const;
  Values elements() const;
  bool equals(const Value& other) const;

  // Null if there is no such member.
  const Value* find(const std::string& name) const;
  void set(const std::string& name, const Value& value) const;

 private:
  struct Contents;
  void expect(bool holds, const char* wanted) const;

  Kind kind_;
  int64_t number_ = 0;
  std::shared_ptr<Contents> contents_;
};

struct Arguments {
  Values positional;
  Members named;
};

}  // namespace models::jinja
