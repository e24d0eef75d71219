#include "frontend/function/state.h"

#include <algorithm>
#include <utility>

#include <plait/creation.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/node.h"
#include "frontend/engine/strides.h"
#include "frontend/engine/update_guard.h"
#include "ir/graph/lookup.h"
#include "runtime/cuda/devices.h"
#include "runtime/execute/program_faults.h"
#include "runtime/inspect/describe.h"

namespace plait::detail {
namespace {

using Addresses = absl::InlinedVector<const std::byte*, 16>;
using Buffers = absl::InlinedVector<const runtime::Buffer*, 16>;

bool is_aligned(const Node& node, size_t bytes) {
  return reinterpret_cast<uintptr_t>(node.address()) % bytes == 0;
}

// Whether a kernel can read it as a parameter, where it lies.
bool is_packed(const Node& node, const runtime::Backend& backend) {
  const ir::Target& target = backend.target();

  return node.numel == 0 ||
         (is_contiguous(node) && (!target.is_gpu() || is_aligned(node, target.vector_bytes)));
}

bool is_unseen_by_others(const Node& node) {
  if (!node.has_only_one_handle() || &node != &node.owner() || node.numel == 0) return false;
  const runtime::Buffer& buffer = *node.buffer;
  return !buffer.is_shared() && buffer.origin() != runtime::Buffer::Origin::borrowed &&
         buffer.size() == node.nbytes();
}

// Its first element is as aligned as any input may claim to be.
Tensor load(const ir::Data& data, Device device) {
  std::vector<std::byte> bytes = data.read();
  const size_t padding = -data.first % ir::kBufferAlignment;
  bytes.insert(bytes.begin(), padding, std::byte{0});
  return from_bytes(bytes, {bytes.size()}, u8).to(device)[Slice(padding + data.first)];
}

}  // namespace

struct FunctionState::Constants {
  Tensors tensors;
  // Null for each parameter.
  Addresses inputs;
  Buffers buffers;
  std::vector<const Tensor*> by_input;
};

FunctionState::FunctionState(ir::Program program, Tensors constants, runtime::Provenance provenance,
                             CodedRules coded_rules)
    : provenance_(provenance),
      callable_(std::move(program)),
      signature_(callable_.program()),
      coded_rules_(std::move(coded_rules)),
      status_words_(status_words(callable_.program().graph)),
      precheck_(Precheck::of(callable_.program())) {
  for (const ir::Literal& scalar : callable_.program().scalars) scalars_.push_back(scalar.bits);
  if (!constants.empty()) constants_ = bind(std::move(constants)).release();
}

FunctionState::~FunctionState() { delete constants_; }

ir::Target FunctionState::target() const {
  if (device() == cpu || runtime::can_use_cuda_device(device().index)) return backend_of(device()).target();
  return ir::gpu_target(runtime::kUsualGpu);
}

std::unique_ptr<FunctionState::Constants> FunctionState::bind(Tensors constants) const {
  auto bound = std::make_unique<Constants>(Constants{std::move(constants), {}, {}, {}});
  const Tensor* next = bound->tensors.data();
  for (const ir::Program::Input& input : program().inputs) {
    bound->by_input.push_back(input.data ? next : nullptr);
    const Node* node = input.data ? TensorAccess::node(*next++) : nullptr;
    bound->inputs.push_back(node == nullptr || node->numel == 0 ? nullptr : node->address());
    bound->buffers.push_back(node == nullptr ? nullptr : &*node->owner().buffer);
  }
  return bound;
}

const FunctionState::Constants& FunctionState::constants() const {
  const Constants* known = constants_.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  Tensors tensors;
  for (const ir::Program::Input& input : program().inputs) {
    if (input.data) tensors.push_back(load(*input.data, device()));
  }
  std::unique_ptr<Constants> made = bind(std::move(tensors));
  return constants_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

const Tensor& FunctionState::constant(int input) const { return *constants().by_input[input]; }

Tensors FunctionState::loaded_constants() const {
  const Constants* known = constants_.load(std::memory_order_acquire);
  return known == nullptr ? Tensors() : known->tensors;
}

// `bindings` refers to `sizes`, which receives those that are measured.
Tensors FunctionState::run(const Call& call, const runtime::Executable& executable,
                           const runtime::GraphArguments& bindings, SizeValues& sizes,
                           std::span<const Node* const> donors) const {
  const runtime::Backend& backend = backend_of(device());
  const ir::Graph& graph = program().graph;
  absl::InlinedVector<runtime::BufferRef, 8> buffers(graph.outputs.size());
  absl::InlinedVector<std::byte*, 16> outputs(buffers.size());
  const auto allocate = [&](size_t output, size_t bytes) {
    const std::optional<int> holder = executable.input_that_holds(output);
    buffers[output] = holder ? donors[*holder]->buffer : backend.allocate(bytes);
    return outputs[output] = buffers[output]->mutable_data();
  };
  for (size_t output = 0; output < buffers.size(); ++output) {
    const ir::Node& node = graph[graph.outputs[output].node];
    size_t bytes = byte_size(node.dtype);
    for (const ir::Expr& extent : node.shape) bytes *= extent.evaluate(sizes);
    if (!executable.is_measured(output)) allocate(output, bytes);
  }
  if (signature_.measures_sizes()) [[unlikely]] {
    runtime::Measurements measurements{
        .allocate_output = allocate,
        .on_measured = [&](int size, int64_t value) { signature_.take_measured(call, size, value, sizes); }};
    executable.run(bindings, outputs, program().origins, &measurements);
  } else {
    executable.run(bindings, outputs, program().origins);
  }
  Tensors results;
  results.reserve(buffers.size());
  for (const ir::Output& output : graph.outputs) {
    const ir::Node& node = graph[output.node];
    SizeValues extents;
    for (const ir::Expr& extent : node.shape) extents.push_back(extent.evaluate(sizes));
    results.push_back(
        make_stored(std::move(buffers[results.size()]), from_ir(node.dtype), Shape(extents), device()));
  }
  return results;
}

// Whether a result could take the place of the argument, in memory or in the caller's variable.
bool FunctionState::may_replace(const Node& argument, const SizeValues& sizes) const {
  return std::ranges::any_of(program().graph.outputs, [&](const ir::Output& output) {
    const ir::Node& result = program().graph[output.node];
    size_t bytes = byte_size(result.dtype);
    for (const ir::Expr& extent : result.shape) bytes *= extent.evaluate(sizes);
    return bytes == argument.nbytes();
  });
}

Tensors FunctionState::call(const Call& call, std::span<const Tensor> arguments, const Sizes& given) const {
  SizeValues sizes = signature_.bind(call, arguments, given);
  call.check_device(device());
  const runtime::Backend& backend = backend_of(device());
  if (!std::ranges::all_of(arguments, &Tensor::is_evaluated))
    eval({arguments.begin(), arguments.end()}, call.caller);

  Addresses inputs = constants().inputs;
  Buffers buffers = constants().buffers;
  absl::InlinedVector<const Node*, 16> donors(inputs.size());
  runtime::Donations donations;
  Tensors copies;
  for (size_t position = 0; position < arguments.size(); ++position) {
    const Node* node = TensorAccess::node(arguments[position]);
    if (!is_packed(*node, backend))
      node = TensorAccess::node(copies.emplace_back(copy({arguments[position], call.caller})));
    const int input = signature_.parameters()[position].input;
    inputs[input] = node->numel == 0 ? nullptr : node->address();
    buffers[input] = &*node->owner().buffer;
    if (node->numel != 0 && !is_aligned(*node, node->element_alignment())) {
      donations.others_are_misaligned = true;
      continue;
    }
    // A measured size may yet fail a requirement, and then the arguments must be whole.
    if (!is_unseen_by_others(*node) || signature_.measures_sizes()) continue;
    donors[input] = node;
    donations.inputs.push_back(input);
    donations.are_aligned = donations.are_aligned && is_aligned(*node, ir::kBufferAlignment);
  }
  // A CPU reports a bad index at once. A GPU is waited for only if this call is the last to hold some data.
  const auto is_at_stake = [&](const Node* donor) { return donor != nullptr && may_replace(*donor, sizes); };
  const bool may_fail = status_words_ > 0 || std::ranges::any_of(arguments, is_in_doubt);
  const bool risks_data = may_fail && std::ranges::any_of(donors, is_at_stake);
  const bool reports_now = risks_data || device() == cpu;
  if (may_fail && reports_now) verify_indices(call, arguments);
  if (risks_data && precheck_ != nullptr) {
    precheck_->run(backend, {inputs, scalars_, sizes, nullptr}, buffers, donations.others_are_misaligned);
  } else if (status_words_ > 0 && reports_now) {
    donations = {.others_are_misaligned = donations.others_are_misaligned};
  }
  const runtime::Executable& executable = callable_.find(backend, runtime::settings(), donations, sizes);

  const auto status =
      status_words_ == 0 ? nullptr : std::make_shared<const runtime::Status>(backend, status_words_);
  Tensors results =
      run(call, executable, {inputs, scalars_, sizes, status ? status->address() : nullptr}, sizes, donors);
  const std::vector<runtime::FaultsRef> faults = faults_of_outputs(program(), sizes, status, buffers);
  const bool has_passed = risks_data && precheck_ != nullptr;
  for (size_t index = 0; index < faults.size(); ++index) {
    if (reports_now && !has_passed) throw_if_failed(faults[index]);
    Node& result = *TensorAccess::node(results[index]);
    result.buffer->set_faults(faults[index]);
    if (faults[index] != nullptr) result.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
  }
  return results;
}

}  // namespace plait::detail
