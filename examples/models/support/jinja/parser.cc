#include "examples/models/support/jinja/parser.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "examples/models/support/jinja/error.h"
#include "examples/models/support/jinja/lexer.h"

namespace models::jinja {
namespace {

using enum Node::Type;
using Nodes = std::vector<Node>;
using Words = std::initializer_list<std::string_view>;

constexpr int kDeepest = 150;  // bounds the stack

// Recursive descent, with a function for each level of precedence, from the loosest to the tightest.
class Parser {
 public:
  explicit Parser(const std::string& source) : tokens_(tokenize(source)) {}

  Node run() { return block({}); }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  bool at(Token::Type type) const { return peek().type == type; }
  bool at(Words words, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.type == Token::Type::kName || token.type == Token::Type::kSign) &&
           std::ranges::find(words, token.text) != words.end();
  }
  const std::string& take() { return tokens_[next_++].text; }
  bool skip(std::string_view word) { return at({word}) && !take().empty(); }
  [[noreturn]] void unexpected() const {
    fail(at(Token::Type::kEnd) ? "a block has no end" : "'" + peek().text + "' is not understood here",
         peek().line);
  }
  void expect(std::string_view word) {
    if (!skip(word)) unexpected();
  }
  std::string name() {
    if (!at(Token::Type::kName)) unexpected();
    return take();
  }

  Node make(Node::Type type, std::string text = "", Nodes children = {}) const {
    int height = 0;
    for (const Node& child : children) height = std::max(height, child.height);
    if (height >= kDeepest) refuse("nesting this deep", peek().line);
    return {type, tokens_[next_ == 0 ? 0 : next_ - 1].line, std::move(text), std::move(children), height + 1};
  }

  // Every cycle of calls passes through here.
  Node nested(Node (Parser::*rule)()) {
    if (++depth_ > kDeepest) refuse("nesting this deep", peek().line);
    Node node = (this->*rule)();
    --depth_;
    return node;
  }

  // Up to one of the tags, whose name is then the next token. With no tags, up to the template's end.
  Node block(Words ends) {
    Nodes statements;
    while (!(at(Token::Type::kEnd) && ends.size() == 0)) {
      if (at(Token::Type::kText)) {
        statements.push_back(make(kPrint, "", {make(kString, take())}));
      } else if (skip("{{")) {
        statements.push_back(make(kPrint, "", {expression()}));
        expect("}}");
      } else {
        expect("{%");
        if (at(ends)) break;
        statements.push_back(nested(&Parser::statement));
        expect("%}");
      }
    }
    return make(kBlock, "", std::move(statements));
  }

  // From the end of the opening tag to the name in the closing one.
  Node body(std::string_view end, bool is_loop) {
    expect("%}");
    const bool was_in_loop = std::exchange(is_in_loop_, is_loop);
    Node node = block({end});
    is_in_loop_ = was_in_loop;
    expect(end);
    return node;
  }

  Node statement() {
    if (skip("if")) return if_statement();
    if (skip("for")) return for_statement();
    if (skip("set")) return set_statement();
    if (skip("macro")) return macro_statement();
    // transformers' mark for the assistant's part, which changes no text.
    if (skip("generation")) return make(kPrint, "", {make(kCapture, "", {body("endgeneration", false)})});
    if (is_in_loop_ && skip("break")) return make(kBreak);
    if (is_in_loop_ && skip("continue")) return make(kContinue);
    unexpected();
  }

  Node if_statement() {
    Nodes parts;
    do {
      parts.push_back(disjunction());
      expect("%}");
      parts.push_back(block({"elif", "else", "endif"}));
    } while (skip("elif"));
    if (skip("else")) {
      parts.push_back(body("endif", is_in_loop_));
    } else {
      expect("endif");
    }
    return make(kIf, "", std::move(parts));
  }

  Node for_statement() {
    Nodes parts = {target()};
    expect("in");
    parts.push_back(disjunction());
    parts.push_back(skip("if") ? expression() : make(kAbsent));
    parts.push_back(body("endfor", true));
    return make(kFor, "", std::move(parts));
  }

  Node set_statement() {
    Node place = target();
    if (place.type == kName && skip(".")) place = make(kAttribute, name(), {place});
    return make(kSet, "", {place, skip("=") ? expression() : make(kCapture, "", {body("endset", false)})});
  }

  Node macro_statement() {
    std::string macro = name();
    expect("(");
    Nodes parts = list_until(")", &Parser::parameter);
    parts.insert(parts.begin(), body("endmacro", false));
    return make(kMacro, std::move(macro), std::move(parts));
  }

  Node parameter() {
    std::string parameter = name();
    return make(kNamed, std::move(parameter), {skip("=") ? expression() : make(kAbsent)});
  }

  // A name, or several.
  Node target() {
    Nodes names;
    do {
      if (at({"loop", "true", "True", "false", "False", "none", "None"})) unexpected();
      names.push_back(make(kName, name()));
    } while (skip(","));
    return names.size() == 1 ? names.front() : make(kTuple, "", names);
  }

  Nodes list_until(std::string_view closing, Node (Parser::*rule)()) {
    Nodes nodes;
    while (!skip(closing)) {
      nodes.push_back((this->*rule)());
      if (!at({closing})) expect(",");
    }
    return nodes;
  }

  Node expression() { return nested(&Parser::choice); }

  Node choice() {
    Node node = disjunction();
    while (skip("if"))
      node = make(kChoice, "", {disjunction(), node, skip("else") ? expression() : make(kAbsent)});
    return node;
  }

  Node from_the_left(Words operators, Node (Parser::*operand)()) {
    Node node = (this->*operand)();
    while (at(operators)) {
      std::string sign = take();
      node = make(kBinary, std::move(sign), {node, (this->*operand)()});
    }
    return node;
  }

  Node disjunction() { return from_the_left({"or"}, &Parser::conjunction); }
  Node conjunction() { return from_the_left({"and"}, &Parser::negation); }
  Node negation() { return skip("not") ? make(kUnary, "not", {nested(&Parser::negation)}) : comparison(); }

  // A chain such as a < b < c is left unread, and so refused.
  Node comparison() {
    Node node = sum();
    const bool is_negated = at({"in"}, 1) && skip("not");
    if (!at({"==", "!=", "<", "<=", ">", ">=", "in"})) return node;
    std::string sign = take();
    node = make(kBinary, std::move(sign), {node, sum()});
    return is_negated ? make(kUnary, "not", {node}) : node;
  }

  Node sum() { return from_the_left({"+", "-"}, &Parser::concatenation); }
  Node concatenation() { return from_the_left({"~"}, &Parser::product); }
  Node product() { return from_the_left({"*", "/", "//", "%"}, &Parser::filtered); }

  Node filtered() {
    Node node = signed_value();
    while (at({"|", "is"})) {
      if (take() == "is") {
        node = test(node);
      } else {
        std::string filter = name();
        node = make(kFilter, std::move(filter), with_arguments(node));
      }
    }
    return node;
  }

  // Its one argument needs no parentheses.
  Node test(const Node& operand) {
    const bool is_negated = skip("not");
    std::string test = name();
    const bool has_bare_argument = at(Token::Type::kString) || at(Token::Type::kNumber) || at({"[", "{"}) ||
                                   (at(Token::Type::kName) && !at({"else", "or", "and"}));
    Node node =
        make(kTest, std::move(test), has_bare_argument ? Nodes{operand, postfix()} : with_arguments(operand));
    return is_negated ? make(kUnary, "not", {node}) : node;
  }

  Node signed_value() { return skip("-") ? make(kUnary, "-", {nested(&Parser::signed_value)}) : postfix(); }

  Node postfix() {
    Node node = primary();
    while (at({".", "[", "("})) {
      if (skip(".")) {
        node =
            at(Token::Type::kNumber) ? make(kItem, "", {node, primary()}) : make(kAttribute, name(), {node});
      } else {
        node = skip("[") ? subscript(node) : make(kCall, "", with_arguments(node));
      }
    }
    return node;
  }

  Node subscript(const Node& object) {
    const auto bound = [&] { return at({":", "]"}) ? make(kAbsent) : expression(); };
    if (at({"]"})) unexpected();
    Nodes parts = {object, bound()};
    const bool is_slice = at({":"});
    while (is_slice && parts.size() < 4) parts.push_back(skip(":") ? bound() : make(kAbsent));
    expect("]");
    return make(is_slice ? kSlice : kItem, "", std::move(parts));
  }

  // The node, and then the arguments in parentheses, if there are any.
  Nodes with_arguments(const Node& first) {
    Nodes nodes = skip("(") ? list_until(")", &Parser::argument) : Nodes();
    nodes.insert(nodes.begin(), first);
    return nodes;
  }

  Node argument() { return at({"="}, 1) ? parameter() : expression(); }

  Node primary() {
    if (at(Token::Type::kName)) return make(kName, take());
    if (at(Token::Type::kNumber)) return make(kNumber, take());
    if (at(Token::Type::kString)) {
      std::string text;
      while (at(Token::Type::kString)) text += take();
      return make(kString, std::move(text));
    }
    if (skip("[")) return make(kList, "", list_until("]", &Parser::expression));
    if (skip("{")) return dict();
    expect("(");
    Nodes elements = list_until(")", &Parser::expression);
    const bool is_tuple = elements.size() != 1 ||
                          (tokens_[next_ - 2].type == Token::Type::kSign && tokens_[next_ - 2].text == ",");
    return is_tuple ? make(kTuple, "", std::move(elements)) : elements.front();
  }

  Node dict() {
    Nodes parts;
    while (!skip("}")) {
      parts.push_back(expression());
      expect(":");
      parts.push_back(expression());
      if (!at({"}"})) expect(",");
    }
    return make(kDict, "", std::move(parts));
  }

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  bool is_in_loop_ = false;
};

}  // namespace

Node parse(const std::string& source) { return Parser(source).run(); }

}  // namespace models::jinja
