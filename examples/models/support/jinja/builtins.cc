#include "examples/models/support/jinja/builtins.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>

#include "examples/models/support/jinja/error.h"
#include "examples/models/support/jinja/operators.h"
#include "examples/models/support/jinja/strings.h"

namespace models::jinja {
namespace {

constexpr size_t kLongestRange = 100'000;  // as in Jinja's sandbox

// A call by name. Arguments beyond those that are implemented make it match nothing, and so be refused.
class Call {
 public:
  Call(const std::string& name, const Arguments& arguments) : name_(name), arguments_(arguments) {}

  bool is(std::string_view name, size_t count = 0) const { return is(name, count, count); }
  bool is(std::string_view name, size_t fewest, size_t most) const {
    return name == name_ && arguments_.named.empty() && size() >= fewest && size() <= most;
  }
  const std::string& name() const { return name_; }
  size_t size() const { return arguments_.positional.size(); }
  const Value& operator[](size_t index) const { return arguments_.positional[index]; }
  Value get(size_t index, const Value& fallback) const { return index < size() ? (*this)[index] : fallback; }
  Arguments from(size_t index) const {
    return {
        Values(arguments_.positional.begin() + static_cast<ptrdiff_t>(index), arguments_.positional.end())};
  }

  [[noreturn]] void refuse_as(const std::string& what) const {
    const bool has_arguments = size() > 0 || !arguments_.named.empty();
    refuse(what + " '" + name_ + "'" + (has_arguments ? " with these arguments" : ""));
  }

 private:
  const std::string& name_;
  const Arguments& arguments_;
};

std::string change_case(const std::string& how, std::string text) {
  for (size_t i = 0; i < text.size(); ++i) {
    char& c = text[i];
    if ((c & 0x80) != 0) refuse("changing the case of text beyond ASCII");
    const bool is_upper = how == "upper" || (how == "capitalize" && i == 0);
    if (is_upper && c >= 'a' && c <= 'z') c += 'A' - 'a';
    if (!is_upper && c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return text;
}

std::vector<std::string> split_at(const std::string& text, const Value& separator) {
  if (separator.text().empty()) refuse("an empty separator");
  return split(text, separator.text());
}

Value string_method(const Call& call, const std::string& text) {
  if (call.is("strip", 0, 1) || call.is("lstrip", 0, 1) || call.is("rstrip", 0, 1)) {
    const auto unwanted = call.size() == 1 ? std::optional(call[0].text()) : std::nullopt;
    const std::string_view rest = call.name() == "rstrip" ? text : lstrip(text, unwanted);
    return std::string(call.name() == "lstrip" ? rest : rstrip(rest, unwanted));
  }
  if (call.is("startswith", 1) || call.is("endswith", 1)) {
    const Values choices = call[0].is(Kind::kTuple) ? call[0].elements() : Values{call[0]};
    return std::ranges::any_of(choices, [&](const Value& part) {
      return call.name() == "startswith" ? text.starts_with(part.text()) : text.ends_with(part.text());
    });
  }
  if (call.is("upper") || call.is("lower") || call.is("capitalize")) return change_case(call.name(), text);
  if (call.is("replace", 2)) return join(split_at(text, call[0]), call[1].text());
  if (call.is("split", 1)) {
    const std::vector<std::string> parts = split_at(text, call[0]);
    return {Kind::kList, Values(parts.begin(), parts.end())};
  }
  call.refuse_as("a string's method");
}

Value dict_method(const Call& call, const Value& dict) {
  if (call.is("get", 1, 2)) {
    const Value* found = dict.find(call[0].text());
    return found != nullptr ? *found : call.get(1, Value(Kind::kNone));
  }
  if (!call.is("items") && !call.is("keys") && !call.is("values")) call.refuse_as("a dict's method");
  Values all;
  for (const auto& [key, value] : dict.members())
    all.push_back(call.is("items") ? Value(Kind::kTuple, Values{key, value}) : call.is("keys") ? key : value);
  return {Kind::kIterator, std::move(all)};
}

// Jinja reads dots and digits in it as a path.
Value member_of(const Value& object, const Value& name) {
  if (name.text().find_first_of(".0123456789") != std::string::npos) refuse("a path of attributes");
  return item(object, name);
}

// select, reject, selectattr and rejectattr. Like map, they take none for an empty sequence.
Value select(const Call& call, const Value& operand) {
  const size_t test = call.name().ends_with("attr") ? 1 : 0;  // its place among the arguments
  Values kept;
  for (const Value& element : operand.is(Kind::kNone) ? Values() : operand.elements()) {
    const Value tested = test == 1 ? member_of(element, call[0]) : element;
    const bool passes =
        call.size() > test ? apply_test(call[test].text(), tested, call.from(test + 1)) : tested.is_true();
    if (passes == call.name().starts_with("select")) kept.push_back(element);
  }
  return {Kind::kIterator, std::move(kept)};
}

Value map_attribute(const Value& operand, const Value& name) {
  Values all = operand.is(Kind::kNone) ? Values() : operand.elements();
  for (Value& element : all) element = member_of(element, name);
  return {Kind::kIterator, std::move(all)};
}

Value range(const Call& call) {
  const int64_t step = call.get(2, 1).integer(), stop = call[call.size() == 1 ? 0 : 1].integer();
  if (step == 0) fail("a range has a step of 0");
  Values all;
  for (Value next = call.size() == 1 ? 0 : call[0].integer();
       step > 0 ? next.integer() < stop : next.integer() > stop; next = apply_operator("+", next, step)) {
    if (all.size() == kLongestRange) fail("a range is too long");
    all.push_back(next);
  }
  return {Kind::kIterator, std::move(all)};
}

// Only the fields that Python leaves to the C library.
std::string format_now(const std::string& format) {
  for (size_t at = 0; (at = format.find('%', at)) != std::string::npos; at += 2) {
    if (std::string_view("aAbBdHImMpSyY%").find(format[at + 1]) == std::string_view::npos)
      refuse("the time format '" + format + "'");
  }
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  std::string text(5 * format.size() + 1, '\0');  // the longest field is "Wednesday" or "September"
  text.resize(std::strftime(text.data(), text.size(), format.c_str(), &local));
  return text;
}

Value call_global(const std::string& name, const Arguments& arguments) {
  const Call call(name, arguments);
  if (name == "namespace" && call.size() == 0) return {Kind::kNamespace, arguments.named};
  if (name == "dict" && call.size() == 0) return {Kind::kDict, arguments.named};
  if (call.is("range", 1, 3)) return range(call);
  if (call.is("strftime_now", 1)) return format_now(call[0].text());
  if (call.is("raise_exception", 1)) fail("it raises \"" + call[0].to_string() + "\"");
  call.refuse_as("the function");
}

}  // namespace

Value apply_filter(const std::string& name, const Value& operand, const Arguments& arguments) {
  const Call call(name, arguments);
  if (call.is("string")) return operand.to_string();
  if (call.is("trim", 0, 1)) return string_method({"strip", arguments}, operand.to_string());
  if (call.is("upper") || call.is("lower") || call.is("capitalize") || call.is("replace", 2))
    return string_method(call, operand.to_string());
  if (call.is("default", 0, 2) || call.is("d", 0, 2)) {
    const bool is_missing =
        operand.is(Kind::kUndefined) || (call.get(1, false).is_true() && !operand.is_true());
    return is_missing ? call.get(0, "") : operand;
  }
  if (call.is("list")) return {Kind::kList, operand.elements()};
  if (call.is("length") || call.is("count") || call.is("first") || call.is("last")) {
    if (operand.is(Kind::kIterator) && name != "first") call.refuse_as("for an iterator, the filter");
    const Values all = operand.elements();
    if (name == "length" || name == "count") return all.size();
    return all.empty() ? Value() : name == "first" ? all.front() : all.back();
  }
  if (call.is("reverse") && operand.is_list_or_tuple()) {
    const Values all = operand.elements();
    return {Kind::kIterator, Values(all.rbegin(), all.rend())};
  }
  if (call.is("join", 0, 1)) {
    std::vector<std::string> parts;
    for (const Value& element : operand.elements()) parts.push_back(element.to_string());
    return join(parts, call.get(0, "").text());
  }
  if (call.is("items") && operand.is(Kind::kDict)) return dict_method(call, operand);
  if (call.is("select", 0, 2) || call.is("reject", 0, 2) || call.is("selectattr", 1, 3) ||
      call.is("rejectattr", 1, 3))
    return select(call, operand);
  if (name == "map" && call.size() == 0 && arguments.named.size() == 1 &&
      arguments.named[0].first == "attribute")
    return map_attribute(operand, arguments.named[0].second);
  call.refuse_as("the filter");
}

bool apply_test(const std::string& name, const Value& operand, const Arguments& arguments) {
  const Call call(name, arguments);
  if (call.is("defined")) return !operand.is(Kind::kUndefined);
  if (call.is("undefined")) return operand.is(Kind::kUndefined);
  if (call.is("none")) return operand.is(Kind::kNone);
  if (call.is("boolean")) return operand.is(Kind::kBool);
  if (call.is("true") || call.is("false"))
    return operand.is(Kind::kBool) && operand.is_true() == (name == "true");
  if (call.is("integer")) return operand.is(Kind::kInteger);
  if (call.is("number")) return operand.is_number();
  if (call.is("string")) return operand.is(Kind::kString);
  if (call.is("mapping")) return operand.is(Kind::kDict);
  // Jinja asks only for a length and subscripts, which even an undefined value has.
  const bool is_sequence = operand.is_list_or_tuple() || operand.is(Kind::kString) ||
                           operand.is(Kind::kDict) || operand.is(Kind::kUndefined);
  if (call.is("iterable")) return is_sequence || operand.is(Kind::kIterator) || operand.is(Kind::kLoop);
  if (call.is("sequence") && !operand.is(Kind::kIterator)) return is_sequence;
  if (call.is("even") || call.is("odd")) return (operand.integer() % 2 == 0) == (name == "even");
  if (call.is("equalto", 1) || call.is("eq", 1) || call.is("==", 1)) return operand.equals(call[0]);
  if (call.is("ne", 1) || call.is("!=", 1)) return !operand.equals(call[0]);
  if (call.is("in", 1)) return apply_operator("in", operand, call[0]).is_true();
  call.refuse_as("the test");
}

Value call_method(const std::string& name, const Value& object, const Arguments& arguments) {
  const Call call(name, arguments);
  if (object.is(Kind::kString)) return string_method(call, object.text());
  if (object.is(Kind::kDict)) return dict_method(call, object);
  call.refuse_as("for " + object.describe() + ", the method");
}

Value global_function(const std::string& name) {
  constexpr std::array kNames = {"cycler",          "dict",  "joiner",      "lipsum", "namespace",
                                 "raise_exception", "range", "strftime_now"};
  if (std::ranges::find(kNames, name) == kNames.end()) return Value();
  return Value(Value::Function([name](const Arguments& arguments) { return call_global(name, arguments); }));
}

}  // namespace models::jinja
