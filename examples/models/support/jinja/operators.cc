#include "examples/models/support/jinja/operators.h"

#include <algorithm>
#include <string_view>

#include "examples/models/support/jinja/error.h"

namespace models::jinja {
namespace {

// Python's integers have no limit. Below this one, no result overflows.
constexpr int64_t kLargest = INT32_MAX;

int64_t small_integer(const Value& value) {
  if (value.integer() > kLargest || value.integer() < -kLargest) refuse("arithmetic beyond 32 bits");
  return value.integer();
}

Value arithmetic(const std::string& sign, int64_t a, int64_t b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign == "/") refuse("division with a float result");
  if (b == 0) fail("division by zero");
  const int64_t remainder = (a % b + b) % b;  // has the divisor's sign
  return sign == "%" ? remainder : (a - remainder) / b;
}

bool contains(const Value& container, const Value& wanted) {
  if (container.is(Kind::kString)) return container.text().find(wanted.text()) != std::string::npos;
  return std::ranges::any_of(container.elements(), [&](const Value& each) { return each.equals(wanted); });
}

// The order of UTF-8 bytes is that of code points.
bool is_less(const Value& a, const Value& b) {
  return a.is(Kind::kString) ? a.text() < b.text() : a.integer() < b.integer();
}

// Such a name gives a method or a property in Python, where any other would be undefined.
bool is_python_attribute(const Value& object, const std::string& name) {
  std::string_view names;
  if (object.is(Kind::kString)) {
    names =
        " capitalize casefold center count encode endswith expandtabs find format format_map index isalnum"
        " isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle "
        "isupper"
        " join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust"
        " rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill ";
  } else if (object.is(Kind::kDict)) {
    names = " clear copy fromkeys get items keys pop popitem setdefault update values ";
  } else if (object.is_list_or_tuple()) {
    names = " append clear copy count extend index insert pop remove reverse sort ";
  } else if (object.is(Kind::kLoop)) {
    return object.find(name) == nullptr;
  } else if (!object.is(Kind::kNone) && !object.is(Kind::kNamespace)) {
    return true;
  }
  return name.starts_with('_') || names.find(" " + name + " ") != std::string_view::npos;
}

}  // namespace

Value apply_operator(const std::string& sign, const Value& left, const Value& right) {
  if (sign == "==") return left.equals(right);
  if (sign == "!=") return !left.equals(right);
  if (sign == "<") return is_less(left, right);
  if (sign == ">") return is_less(right, left);
  if (sign == "<=") return !is_less(right, left);
  if (sign == ">=") return !is_less(left, right);
  if (sign == "in") return contains(right, left);
  if (sign == "~") return left.to_string() + right.to_string();
  if (left.is_number() && right.is_number())
    return arithmetic(sign, small_integer(left), small_integer(right));
  if (sign == "+" && left.is(Kind::kString) && right.is(Kind::kString)) return left.text() + right.text();
  if (sign == "+" && left.is_list_or_tuple() && left.kind() == right.kind()) {
    Values all = left.elements();
    for (const Value& element : right.elements()) all.push_back(element);
    return {left.kind(), std::move(all)};
  }
  refuse("'" + sign + "' of " + left.describe() + " and " + right.describe());
}

Value attribute(const Value& object, const std::string& name) {
  if (object.is(Kind::kUndefined)) fail("an undefined value has no '" + name + "'");
  if (is_python_attribute(object, name)) refuse("'" + name + "' of " + object.describe());
  const bool has_members = object.is(Kind::kDict) || object.is(Kind::kNamespace) || object.is(Kind::kLoop);
  const Value* found = has_members ? object.find(name) : nullptr;
  return found != nullptr ? *found : Value();
}

Value item(const Value& object, const Value& key) {
  if (key.is(Kind::kString)) {
    const Value* found = object.is(Kind::kDict) ? object.find(key.text()) : nullptr;
    return found != nullptr ? *found : attribute(object, key.text());
  }
  if (object.is(Kind::kDict) || object.is(Kind::kNone)) return Value();
  if (!object.is_list_or_tuple() && !object.is(Kind::kString)) fail("cannot index " + object.describe());
  const Values all = object.elements();
  const int64_t index = key.integer() + (key.integer() < 0 ? std::ssize(all) : 0);
  return index >= 0 && index < std::ssize(all) ? all[index] : Value();
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_list_or_tuple() && !object.is(Kind::kString)) fail("cannot slice " + object.describe());
  const Values all = object.elements();
  const int64_t stride = step.is(Kind::kNone) ? 1 : small_integer(step);
  if (stride == 0) fail("a slice has a step of 0");
  const int64_t lowest = stride > 0 ? 0 : -1, highest = lowest + std::ssize(all);
  const auto place = [&](const Value& bound, int64_t fallback) {
    if (bound.is(Kind::kNone)) return fallback;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? std::ssize(all) : 0), lowest, highest);
  };
  const int64_t end = place(stop, stride > 0 ? highest : lowest);
  Values kept;
  for (int64_t i = place(start, stride > 0 ? lowest : highest); stride > 0 ? i < end : i > end; i += stride)
    kept.push_back(all[i]);
  if (!object.is(Kind::kString)) return {object.kind(), std::move(kept)};
  std::string text;
  for (const Value& character : kept) text += character.text();
  return text;
}

}  // namespace models::jinja
