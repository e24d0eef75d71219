// The parts of the module, and what they ask of each other.
#pragma once

#include "python/bindings/casters.h"
#include "python/bindings/choices.h"

namespace plait::python {

using TensorClass = nb::class_<Array>;

void bind_types(nb::module_& module);
void bind_properties(TensorClass& tensor);
void bind_operators(TensorClass& tensor);
void bind_indexing(nb::module_& module, TensorClass& tensor);
void bind_dlpack(nb::module_& module, TensorClass& tensor);
void bind_creation(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_views(nb::module_& module, TensorClass& tensor);
void bind_manipulation(nb::module_& module, TensorClass& tensor);
void bind_reductions(nb::module_& module, TensorClass& tensor);
void bind_ordering(nb::module_& module);
void bind_linalg(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_networks(nb::module_& module);
void bind_convolution(nb::module_& module);
void bind_pooling(nb::module_& module);
void bind_resampling(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_quantization(nb::module_& module);
void bind_random(nb::module_& module);
void bind_fft(nb::module_& module);
void bind_files(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_profiler(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_sizes(nb::module_& module);
void bind_control_flow(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_training(nb::module_& module);
// After all the others.
void complete_functions(nb::module_& module);

// The first two borrow the object's memory if `copy` is false.
Tensor import_dlpack(nb::handle object, std::optional<Device> device, std::optional<bool> copy);
Tensor import_buffer(nb::handle object, bool copy);
// A number, or nested sequences of numbers or arrays.
Tensor import_sequence(nb::handle object, std::optional<DType> dtype);
// To be assigned into a tensor of the dtype, which the values take unless they are floats and it is not.
Tensor import_sequence_for(nb::handle object, DType dtype);

// Any of these. Foreign memory is copied unless `copy` is false.
Tensor as_tensor(nb::handle object, std::optional<DType> dtype = none, std::optional<Device> device = none,
                 std::optional<bool> copy = none);

// Pending, and apart from any memory that x borrows once it is stored.
inline Tensor lazy_copy(const Tensor& x) { return full_like({x, here()}, {x, here()}); }

// A copy that later changes of borrowed memory do not reach. It stays pending if it reads none.
Tensor independent_copy(const Tensor& x);

// Computes x straight into a writable buffer of its shape and dtype.
void copy_to_buffer(Tensor x, nb::handle destination);

// The tensor on the device. A copy there waits without the GIL.
Tensor moved_to(const Tensor& x, std::optional<Device> device);

}  // namespace plait::python
