#include "frontend/engine/failure.h"

#include <new>

#include <plait/binding.h>

#include "ir/check.h"
#include "runtime/errors.h"
#include "runtime/execute/faults.h"
#include "runtime/execute/interruption.h"

namespace plait::detail {

void set_interrupt_source(Interrupt (*source)()) {
  static constinit std::atomic<Interrupt (*)()> given = nullptr;
  given = source;
  runtime::interrupt_source = [] { return static_cast<runtime::Interrupt>(given.load()()); };
}

void rethrow_as_error(const Call& call) {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const runtime::BadIndex& failure) {
    throw IndexError(failure.what());
  } catch (const runtime::BadMatrix& failure) {
    throw LinAlgError(failure.what());
  } catch (const runtime::Interrupted&) {
    call.fail<Interrupted>("interrupted");
  } catch (const runtime::OutOfMemory& failure) {
    call.fail<MemoryError>("cannot allocate ", failure.bytes(), " bytes",
                           failure.place() == runtime::OutOfMemory::Place::device ? " on the device" : "");
  } catch (const runtime::DeviceFailure& failure) {
    call.fail<DeviceError>(failure.what());
  } catch (const std::bad_alloc&) {
    call.fail<MemoryError>("out of memory");
  } catch (const ir::InternalError& failure) {
    call.fail<Error>("a bug in plait: ", failure.what());
  } catch (const std::exception& failure) {
    call.fail<Error>(failure.what());
  }
}

}  // namespace plait::detail
