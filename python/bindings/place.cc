#include "python/bindings/place.h"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <new>
#include <string_view>
#include <utility>

namespace plait::python {
namespace {

namespace nb = nanobind;

// Finding an instruction's line takes time that grows with its function, so the answers are kept.
struct Instruction {
  PyCodeObject* code = nullptr;  // a strong reference, so that no other code gets its address
  int offset = 0;
  bool is_own = false;
  Caller caller;
};
constexpr size_t kKnownCount = 4093;
constinit std::array<Instruction, kKnownCount> known;

std::string_view text_of(PyObject* text) {
  const char* characters = text != nullptr && PyUnicode_Check(text) ? PyUnicode_AsUTF8(text) : nullptr;
  if (characters == nullptr) PyErr_Clear();
  return characters != nullptr ? characters : "<unknown>";
}

Instruction describe(PyFrameObject* frame, PyCodeObject* code, int offset) {
  int line = 0, column = 0, end_line = 0, end_column = 0;
  PyCode_Addr2Location(code, offset, &line, &column, &end_line, &end_column);
  const nb::object globals = nb::steal(PyFrame_GetGlobals(frame));
  // The ops of one expression often start at the same column, and seldom end at it.
  return {code, offset, text_of(PyDict_GetItemString(globals.ptr(), "__name__")).starts_with("plait."),
          Caller::at(text_of(code->co_filename), std::max(line, 0), std::max(end_column, 0))};
}

Instruction instruction_of(PyFrameObject* frame) {
  nb::object held = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  auto* code = reinterpret_cast<PyCodeObject*>(held.ptr());
  const int offset = PyFrame_GetLasti(frame);
  Instruction& entry = known[(reinterpret_cast<uintptr_t>(code) + offset) % kKnownCount];
  if (entry.code == code && entry.offset == offset) [[likely]]
    return entry;
  const Instruction found = describe(frame, code, offset);
  held.release();
  Py_XDECREF(std::exchange(entry, found).code);
  return found;
}

}  // namespace

Caller here() noexcept {
  try {
    nb::object outer;
    for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
      if (const Instruction found = instruction_of(frame); !found.is_own) return found.caller;
      frame = PyFrame_GetBack(frame);
      outer = nb::steal(reinterpret_cast<PyObject*>(frame));
    }
  } catch (const std::bad_alloc&) {
    return {};
  }
  return {};
}

}  // namespace plait::python
