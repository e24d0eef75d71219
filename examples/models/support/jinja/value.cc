#include "examples/models/support/jinja/value.h"

#include <algorithm>
#include <array>

#include "examples/models/support/jinja/error.h"
#include "examples/models/support/jinja/strings.h"

namespace models::jinja {
namespace {

// So a namespace is reached only by its variable, and never holds itself.
void check_storable(const Value& value) {
  if (value.is(Kind::kNamespace) || value.is(Kind::kLoop))
    refuse("keeping " + value.describe() + " inside another value");
}

}  // namespace

struct Value::Contents {
  std::string text;
  Values elements;
  Members members;
  Function function;
  bool has_been_read = false;
};

Value::Value(Kind kind) : kind_(kind), contents_(std::make_shared<Contents>()) {}
Value::Value(std::string text) : Value(Kind::kString) { contents_->text = std::move(text); }
Value::Value(Function function) : Value(Kind::kFunction) { contents_->function = std::move(function); }

Value::Value(Kind kind, Values elements) : Value(kind) {
  std::ranges::for_each(elements, check_storable);
  contents_->elements = std::move(elements);
}

Value::Value(Kind kind, const Members& members) : Value(kind) {
  for (const auto& [name, value] : members) set(name, value);
}

std::string Value::describe() const {
  constexpr std::array kNames = {
      "an undefined value", "none",   "a boolean",   "an integer", "a string",   "a list",          "a tuple",
      "an iterator",        "a dict", "a namespace", "a loop",     "a function", "an unknown value"};
  return kNames.at(static_cast<size_t>(kind_));
}

void Value::expect(bool holds, const char* wanted) const {
  if (!holds) fail(std::string("expected ") + wanted + ", not " + describe());
}

int64_t Value::integer() const {
  expect(is_number(), "an integer");
  return number_;
}

const std::string& Value::text() const {
  expect(is(Kind::kString), "a string");
  return contents_->text;
}

const Members& Value::members() const {
  expect(is(Kind::kDict) || is(Kind::kNamespace) || is(Kind::kLoop), "a dict");
  return contents_->members;
}

Value Value::call(const Arguments& arguments) const {
  expect(is(Kind::kFunction), "a function");
  return contents_->function(arguments);
}

bool Value::is_true() const {
  if (is_number()) return number_ != 0;
  if (is(Kind::kUndefined) || is(Kind::kNone)) return false;
  if (is(Kind::kString)) return !text().empty();
  if (is_list_or_tuple()) return !contents_->elements.empty();
  if (is(Kind::kDict)) return !members().empty();
  if (is(Kind::kIterator)) refuse("the truth of an iterator");
  return true;
}

std::string Value::to_string() const {
  if (is(Kind::kUndefined)) return "";
  if (is(Kind::kNone)) return "None";
  if (is(Kind::kBool)) return number_ != 0 ? "True" : "False";
  if (is(Kind::kInteger)) return std::to_string(number_);
  if (!is(Kind::kString)) refuse("printing " + describe());
  return text();
}

Values Value::elements() const {
  Values all;
  if (is(Kind::kString)) {
    for (std::string& character : characters(text())) all.emplace_back(std::move(character));
  } else if (is(Kind::kDict)) {
    for (const auto& [key, value] : members()) all.emplace_back(key);
  } else if (!is(Kind::kUndefined)) {
    expect(is_list_or_tuple() || is(Kind::kIterator), "a sequence");
    if (is(Kind::kIterator) && std::exchange(contents_->has_been_read, true))
      refuse("reading an iterator twice");
    all = contents_->elements;
  }
  return all;
}

bool Value::equals(const Value& other) const {
  if (is_number() && other.is_number()) return number_ == other.number_;
  if (kind_ != other.kind_) return false;
  if (is(Kind::kUndefined) || is(Kind::kNone)) return true;
  if (is(Kind::kString)) return text() == other.text();
  if (is_list_or_tuple())
    return std::ranges::equal(contents_->elements, other.contents_->elements, &Value::equals);
  if (!is(Kind::kDict)) refuse("comparing " + describe());
  return members().size() == other.members().size() &&
         std::ranges::all_of(members(), [&](const auto& member) {
           const Value* found = other.find(member.first);
           return found != nullptr && found->equals(member.second);
         });
}

const Value* Value::find(const std::string& name) const {
  const auto found = std::ranges::find(members(), name, &Members::value_type::first);
  return found == members().end() ? nullptr : &found->second;
}

void Value::set(const std::string& name, const Value& value) const {
  check_storable(value);
  Members& all = contents_->members;
  const auto found = std::ranges::find(all, name, &Members::value_type::first);
  if (found == all.end()) {
    all.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

}  // namespace models::jinja
