#include "runtime/cpu/compiler_use.h"

#include <cxxabi.h>

#include <atomic>

#include "runtime/errors.h"

namespace plait::runtime {
namespace {

constinit std::atomic<bool> has_exited = false;
constinit thread_local bool is_renewing = false;

void note_exit(void* /*unused*/) {
  if (!is_renewing) has_exited = true;
}

// The earlier handler is retired, or the list of them would grow with each kernel. Running it is the one way
// to do that, and it is found by the address that was given as its owner.
void renew_exit_handler() {
  void* const owner = &has_exited;
  is_renewing = true;
  abi::__cxa_finalize(owner);
  is_renewing = false;
  if (abi::__cxa_atexit(note_exit, nullptr, owner) != 0) has_exited = true;
}

}  // namespace

CompilerUse::CompilerUse() {
  if (is_gone()) throw CompilerGone();
}

CompilerUse::~CompilerUse() { renew_exit_handler(); }

bool CompilerUse::is_gone() { return has_exited; }

}  // namespace plait::runtime
