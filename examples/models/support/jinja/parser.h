// From a template's text to its syntax tree.
#pragma once

#include <string>
#include <vector>

namespace models::jinja {

struct Node {
  // Each comment lists the node's children. "text" is its own field.
  enum class Type {
    // Expressions
    kAbsent,  // an optional part that is left out
    kString,
    kNumber,
    kName,
    kList,       // elements
    kTuple,      // elements
    kDict,       // key, value, key, value ...
    kAttribute,  // object; the text is the attribute
    kItem,       // object, key
    kSlice,      // object, start, stop, step
    kUnary,      // operand; the text is the operator
    kBinary,     // left, right; the text is the operator
    kChoice,     // condition, value if true, value if false
    kCall,       // function, arguments
    kFilter,     // operand, arguments; the text is the filter
    kTest,       // operand, arguments; the text is the test
    kNamed,      // value; an argument or a macro's parameter, whose name is the text
    kCapture,    // block; its output as a string
    // Statements
    kBlock,  // statements
    kPrint,  // value
    kIf,     // condition, block, condition, block ..., and perhaps a last block for "else"
    kFor,    // target, sequence, condition, block
    kSet,    // target, value
    kMacro,  // block, parameters; the text is its name
    kBreak,
    kContinue,
  };
  Type type;
  int line;
  std::string text;
  std::vector<Node> children;
  int height = 1;  // of the tree from here down
};

// Gives a kBlock.
Node parse(const std::string& source);

}  // namespace models::jinja
