#include "examples/models/support/jinja/render.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "examples/models/support/jinja/builtins.h"
#include "examples/models/support/jinja/operators.h"
#include "examples/models/support/jinja/parser.h"

namespace models::jinja {
namespace {

using Type = Node::Type;

constexpr int kDeepestCall = 16;  // of macros; bounds the stack

// The template has one, and so has each pass of a loop, each call of a macro and each captured block.
// "set" changes only the innermost.
struct Scope {
  const Scope* outer = nullptr;
  Variables variables;

  int depth() const { return outer == nullptr ? 0 : outer->depth() + 1; }
};

// How a statement ended.
enum class Flow { kNext, kBreak, kContinue };

Value parse_integer(const std::string& digits) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || *end != '\0' || (digits.size() > 1 && digits[0] == '0'))
    refuse("the number " + digits);
  return number;
}

Value loop_variable(const Values& all, size_t index) {
  const size_t left = all.size() - index;
  return {Kind::kLoop, Members{{"index", index + 1},
                               {"index0", index},
                               {"revindex", left},
                               {"revindex0", left - 1},
                               {"first", index == 0},
                               {"last", left == 1},
                               {"length", all.size()},
                               {"previtem", index > 0 ? all[index - 1] : Value()},
                               {"nextitem", left > 1 ? all[index + 1] : Value()}}};
}

class Renderer {
 public:
  explicit Renderer(const Variables& given) : given_(given) {}

  std::string run(const Node& block) {
    try {
      return output_of(block, top_);
    } catch (Error& error) {
      error.line = line_;
      throw;
    }
  }

 private:
  std::string output_of(const Node& block, Scope& scope) {
    std::string output;
    execute(block, scope, output);
    return output;
  }

  Flow execute(const Node& node, Scope& scope, std::string& output) {
    const std::vector<Node>& parts = node.children;
    switch (node.type) {
      case Type::kBlock:
        for (const Node& statement : parts) {
          if (const Flow flow = execute(statement, scope, output); flow != Flow::kNext) return flow;
        }
        break;
      case Type::kIf:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (i + 1 == parts.size()) return execute(parts[i], scope, output);
          if (evaluate(parts[i], scope).is_true()) return execute(parts[i + 1], scope, output);
        }
        break;
      case Type::kFor:
        run_loop(parts[0], passes_of(node, scope), parts[3], scope, output);
        break;
      case Type::kSet:
        assign(parts[0], evaluate(parts[1], scope), scope);
        check_not_shadowed(parts[0], scope);
        break;
      case Type::kMacro:
        if (&scope != &top_) refuse("a macro inside a loop or a macro");
        scope.variables[node.text] =
            Value(Value::Function([this, &node](const Arguments& given) { return call_macro(node, given); }));
        break;
      case Type::kBreak:
        return Flow::kBreak;
      case Type::kContinue:
        return Flow::kContinue;
      default:
        output += evaluate(parts[0], scope).to_string();
    }
    return Flow::kNext;
  }

  // The elements that meet the loop's condition.
  Values passes_of(const Node& loop, const Scope& scope) {
    Values all = evaluate(loop.children[1], scope).elements();
    if (loop.children[2].type == Type::kAbsent) return all;
    const bool was_choosing = std::exchange(is_choosing_passes_, true);
    std::erase_if(all, [&](const Value& element) {
      Scope inner{&scope};
      assign(loop.children[0], element, inner);
      return !evaluate(loop.children[2], inner).is_true();
    });
    is_choosing_passes_ = was_choosing;
    return all;
  }

  void run_loop(const Node& target, const Values& all, const Node& body, const Scope& scope,
                std::string& output) {
    for (size_t index = 0; index < all.size(); ++index) {
      Scope inner{&scope, {{"loop", loop_variable(all, index)}}};
      assign(target, all[index], inner);
      if (execute(body, inner, output) == Flow::kBreak) return;
    }
  }

  void assign(const Node& target, const Value& value, Scope& scope) {
    if (target.type == Type::kName) {
      scope.variables[target.text] = value;
    } else if (target.type == Type::kAttribute) {
      const Value object = evaluate(target.children[0], scope);
      if (!object.is(Kind::kNamespace)) fail("cannot set an attribute of " + object.describe());
      object.set(target.text, value);
    } else {
      const Values all = value.elements();
      if (all.size() != target.children.size()) fail("the numbers of names and of values differ");
      for (size_t i = 0; i < all.size(); ++i) assign(target.children[i], all[i], scope);
    }
  }

  // Jinja may hide a given variable from inner scopes even before the "set" that replaces it.
  void check_not_shadowed(const Node& target, const Scope& scope) const {
    if (target.type == Type::kTuple) {
      for (const Node& name : target.children) check_not_shadowed(name, scope);
    }
    const auto read = outermost_read_.find(target.text);
    if (target.type == Type::kName && read != outermost_read_.end() && read->second > scope.depth())
      refuse("setting '" + target.text + "' after a loop or a macro has read it");
  }

  Value call_macro(const Node& macro, const Arguments& arguments) {
    const std::span parameters = std::span(macro.children).subspan(1);
    if (arguments.positional.size() > parameters.size()) fail("too many arguments for '" + macro.text + "'");
    Variables passed;
    for (size_t i = 0; i < arguments.positional.size(); ++i)
      passed[parameters[i].text] = arguments.positional[i];
    for (const auto& [name, value] : arguments.named) {
      if (std::ranges::count(parameters, name, &Node::text) == 0 || !passed.emplace(name, value).second)
        fail("a wrong argument '" + name + "' for '" + macro.text + "'");
    }
    if (++calls_ > kDeepestCall) refuse("recursion this deep");
    Scope scope{&top_, passed};
    for (const Node& parameter : parameters) scope.variables.try_emplace(parameter.text);
    for (const Node& parameter : parameters) {
      if (!passed.contains(parameter.text))
        scope.variables[parameter.text] = evaluate(parameter.children[0], scope);
    }
    std::string output = output_of(macro.children[0], scope);
    --calls_;
    return output;
  }

  Value look_up(const std::string& name, const Scope& innermost) {
    if (name == "true" || name == "True") return true;
    if (name == "false" || name == "False") return false;
    if (name == "none" || name == "None") return Value(Kind::kNone);
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      const auto found = scope->variables.find(name);
      if (found == scope->variables.end()) continue;
      // Jinja tests the condition between the passes, which may change the namespace.
      if (is_choosing_passes_ && found->second.is(Kind::kNamespace))
        refuse("a namespace in a loop's condition");
      return found->second;
    }
    if (name == "self" || name == "caller" || name == "varargs" || name == "kwargs") refuse("'" + name + "'");
    const auto found = given_.find(name);
    if (found == given_.end()) return global_function(name);
    if (found->second.is(Kind::kUnknown)) fail("the value of '" + name + "' is not known");
    int& depth = outermost_read_.try_emplace(name, innermost.depth()).first->second;
    depth = std::min(depth, innermost.depth());
    return found->second;
  }

  Arguments evaluate_all(std::span<const Node> nodes, const Scope& scope) {
    Arguments all;
    for (const Node& node : nodes) {
      if (node.type == Type::kNamed) {
        all.named.emplace_back(node.text, evaluate(node.children[0], scope));
      } else {
        all.positional.push_back(evaluate(node, scope));
      }
    }
    return all;
  }

  Value evaluate(const Node& node, const Scope& scope) {
    line_ = node.line;
    switch (node.type) {
      case Type::kAbsent:
        return Value();
      case Type::kString:
        return node.text;
      case Type::kNumber:
        return parse_integer(node.text);
      case Type::kName:
        return look_up(node.text, scope);
      case Type::kList:
        return {Kind::kList, evaluate_all(node.children, scope).positional};
      case Type::kTuple:
        return {Kind::kTuple, evaluate_all(node.children, scope).positional};
      case Type::kDict: {
        const Values all = evaluate_all(node.children, scope).positional;
        Value dict(Kind::kDict);
        for (size_t i = 0; i < all.size(); i += 2) dict.set(all[i].text(), all[i + 1]);
        return dict;
      }
      case Type::kCapture: {
        Scope inner{&scope};
        return output_of(node.children[0], inner);
      }
      case Type::kCall:
        return call(node, scope);
      default:
        return operate(node, evaluate(node.children[0], scope), scope);
    }
  }

  Value call(const Node& node, const Scope& scope) {
    const Node& callee = node.children[0];
    const bool is_method = callee.type == Type::kAttribute;
    const Value first = evaluate(is_method ? callee.children[0] : callee, scope);
    const Arguments arguments = evaluate_all(std::span(node.children).subspan(1), scope);
    return is_method ? call_method(callee.text, first, arguments) : first.call(arguments);
  }

  // An expression whose first child has been evaluated.
  Value operate(const Node& node, const Value& first, const Scope& scope) {
    const std::span rest = std::span(node.children).subspan(1);
    const auto bound = [&](const Node& part) {
      return part.type == Type::kAbsent ? Value(Kind::kNone) : evaluate(part, scope);
    };
    switch (node.type) {
      case Type::kAttribute:
        return attribute(first, node.text);
      case Type::kItem:
        return item(first, evaluate(rest[0], scope));
      case Type::kSlice: {
        const Value start = bound(rest[0]), stop = bound(rest[1]), step = bound(rest[2]);
        return slice(first, start, stop, step);
      }
      case Type::kUnary:
        return node.text == "not" ? Value(!first.is_true()) : apply_operator("-", 0, first);
      case Type::kChoice:
        return evaluate(rest[first.is_true() ? 0 : 1], scope);
      case Type::kFilter:
        return apply_filter(node.text, first, evaluate_all(rest, scope));
      case Type::kTest:
        return apply_test(node.text, first, evaluate_all(rest, scope));
      default:
        if (node.text != "and" && node.text != "or")
          return apply_operator(node.text, first, evaluate(rest[0], scope));
        return first.is_true() == (node.text == "or") ? first : evaluate(rest[0], scope);
    }
  }

  const Variables& given_;
  Scope top_;
  std::map<std::string, int> outermost_read_;  // the least depth at which each given variable was read
  bool is_choosing_passes_ = false;
  int calls_ = 0;
  int line_ = 1;
};

}  // namespace

std::string render(const std::string& source, const Variables& given) {
  const Node tree = parse(source);
  return Renderer(given).run(tree);
}

}  // namespace models::jinja
