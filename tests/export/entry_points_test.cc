// Several functions in one library.
#include <filesystem>
#include <map>
#include <string>

#include <gmock/gmock.h>

#include "frontend/function/state.h"
#include "tests/export/c_programs.h"
#include "tests/export/samples.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr, testing::ThrowsMessage;

class EntryPoints : public CPrograms {
 protected:
  EntryPoints() { library = "model"; }

  // The elements are small integers, so no order of a sum changes a bit.
  void expect_results_of(const Function& function, const std::string& name, const Sizes& sizes = {}) const {
    const Tensors arguments = random_arguments(function, sizes, Elements::few),
                  expected = function(arguments, sizes);
    build_caller(function, name, expected.size());
    const Reply reply = call(function, arguments, sizes, expected);
    EXPECT_EQ(reply.status, 0);
    EXPECT_TRUE(equal(reply.outputs[0], expected[0])) << name;
  }

  int64_t stored_bytes() const {
    int64_t bytes = 0;
    for (const auto& [name, tensor] : load_safetensors(root() / "model.weights.safetensors"))
      bytes += name.starts_with("padding.") ? 0 : static_cast<int64_t>(tensor.nbytes());
    return bytes;
  }

  void open_weights_first() {
    setup = R"(CHECK(model_open_weights("model.weights.safetensors", PLAIT_CHECK_FULL) == PLAIT_OK);)";
  }
};

Tensor integer_weight(const Shape& shape, int seed) {
  return random_tensor(shape, i8, seed).astype(f32).eval();
}

TEST_F(EntryPoints, ShareTheirConstantsAndKernels) {
  const Tensor shared = integer_weight({50'000}, 1), own = integer_weight({50'000}, 2);
  const Spec scalar{f32, {}};
  const Function first = trace([&](const Tensor& x) { return shared * x; }, {scalar});
  const Function second = trace([&](const Tensor& x) { return own * x; }, {scalar});
  const Function both =
      Function::parse(trace([&](const Tensor& x) { return own * x + shared; }, {scalar}).dump());
  const std::map<std::string, Function> functions = {{"first", first}, {"second", second}, {"both", both}};

  export_functions(functions, root(), "model");
  EXPECT_LT(std::filesystem::file_size(root() / "libmodel.a"), 2 * shared.nbytes() + 50'000);
  EXPECT_EQ(shell("nm -g --defined-only -j libmodel.a | grep -v -e _bytes -e : | xargs").output,
            "model_both model_first model_second\n");
  EXPECT_EQ(shell("nm -j libmodel.a | grep -c '^model_kernel_[0-9]*$'").output, "2\n");
  expect_results_of(second, "model_second");

  export_functions(functions, root(), "model", {.shared_library = false, .weights_file = true});
  EXPECT_EQ(stored_bytes(), 2 * shared.nbytes());
  open_weights_first();
  for (const auto& [key, function] : functions) expect_results_of(function, "model_" + key);
}

// Alone, the function of many rows has its weights in panels, and the function of one row does not.
TEST_F(EntryPoints, ShareAWeightThatOnlyOneWouldPack) {
  const Tensor up = integer_weight({128, 96}, 1), down = integer_weight({128, 128}, 2).astype(bf16).eval();
  // It differs from `up` in one element, which no sample is likely to meet.
  Tensor nearly_up = copy(up);
  nearly_up.set({77, 5}, 50);
  eval(nearly_up);
  const auto layers = [&](const Tensor& first, Extent rows) {
    return trace([&](const Tensor& x) { return matmul(sign(linear(round(x), first)).astype(bf16), down); },
                 {{f32, {rows, 96}}});
  };
  const Function prefill = layers(up, "rows"), decode = layers(up, 1), other = layers(nearly_up, 9);
  for (const auto& input : detail::FunctionAccess::state(prefill, {"test", Caller()}).program().inputs)
    ASSERT_FALSE(input.data && input.data->read() == up.to_bytes()) << "the weight is not packed";

  export_functions({{"prefill", prefill}, {"decode", decode}, {"other", other}}, root(), "model",
                   {.shared_library = false, .weights_file = true});
  EXPECT_EQ(stored_bytes(), 2 * up.nbytes() + down.nbytes());
  open_weights_first();
  expect_results_of(prefill, "model_prefill", {{"rows", 21}});
  expect_results_of(decode, "model_decode");
  expect_results_of(other, "model_other");
}

TEST_F(EntryPoints, TakePitchesAndRefuseNamesThatClash) {
  const Function negate = trace([](const Tensor& x) { return -x; }, {{f32, {3, 4}}});
  const auto refuses = [&](const std::map<std::string, Function>& functions, const ExportOptions& options,
                           const char* complaint) {
    EXPECT_THAT([&] { export_functions(functions, root(), "model", options); },
                ThrowsMessage<Error>(HasSubstr(complaint)));
  };
  refuses({}, {}, "there is no function");
  refuses({{"", negate}}, {}, "is empty");
  refuses({{"a-b", negate}}, {}, "'model_a-b' cannot name");
  refuses({{"target", negate}}, {}, "the library has another model_target");
  refuses({{"a", negate}, {"a_workspace_bytes", negate}}, {}, "another model_a_workspace_bytes");
  refuses({{"a", negate}}, {.row_pitch = {"in0"}}, "as in a.out0");
  EXPECT_TRUE(std::filesystem::is_empty(root()));

  export_functions({{"a", negate}, {"b", negate}}, root(), "model",
                   {.shared_library = false, .row_pitch = {"b.in0"}});
  EXPECT_THAT(text_of("model.h"), HasSubstr("model_a(const float* in0, float* out0, void* workspace"));
  EXPECT_THAT(text_of("model.h"), HasSubstr("int64_t in0_pitch"));
}

}  // namespace
}  // namespace plait::export_test
