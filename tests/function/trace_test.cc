// Tracing freezes nothing silently.
#include <sstream>

#include <gmock/gmock.h>
#include <plait/plait.h>

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

// What tracing `action` on f32[rows, 4] throws.
std::string refusal(const std::function<void(const Tensor&)>& action) {
  try {
    trace([&](const Tensors& in) { return action(in[0]), in; }, {{f32, {"rows", 4}}});
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

#define EXPECT_UNTRACEABLE(text, ...)                                                  \
  EXPECT_THAT(refusal([&]([[maybe_unused]] const Tensor& x) { (void)(__VA_ARGS__); }), \
              AllOf(HasSubstr("trace_test.cc:" + std::to_string(__LINE__) + ":"), HasSubstr(text)))

TEST(Tracing, RefusesToReadAValue) {
  std::ostringstream stream;
  EXPECT_UNTRACEABLE("item: f32[] is traced", x.sum().item<float>());
  EXPECT_UNTRACEABLE("is traced", x.to_vector<float>());
  EXPECT_UNTRACEABLE("is traced", x.to_bytes());
  EXPECT_UNTRACEABLE("is traced", x.data<float>());
  EXPECT_UNTRACEABLE("is traced", x.storage());
  EXPECT_UNTRACEABLE("is traced", static_cast<bool>(x.sum() > 0));
  EXPECT_UNTRACEABLE("is traced", stream << x * 2);
  EXPECT_UNTRACEABLE("is traced", equal(x, x));
  EXPECT_UNTRACEABLE("is traced", allclose(x, x));
  EXPECT_UNTRACEABLE("is traced", save_npy("unwritten.npy", x));
  EXPECT_UNTRACEABLE("is traced", dump({x}));
  EXPECT_UNTRACEABLE("is traced", arange(0, x.argmax()));
  EXPECT_UNTRACEABLE("is traced", tensor({1, 2})[Extent("k")].item<int>());
}

TEST(Tracing, RefusesToReadANamedExtentAsANumber) {
  EXPECT_UNTRACEABLE("'rows' has no value", x.size(0));
  EXPECT_UNTRACEABLE("'rows' has no value", x.shape()[0]);
  EXPECT_UNTRACEABLE("'rows' has no value", x.shape().begin());
  EXPECT_UNTRACEABLE("'4*rows' has no value", x.numel());
  EXPECT_UNTRACEABLE("has no value", x.nbytes());
  EXPECT_UNTRACEABLE("has no layout", x.strides());
  EXPECT_UNTRACEABLE("has no layout", x.t().is_contiguous());
  EXPECT_THAT(refusal([](const Tensor& x) { (void)(x.shape() == Shape{2, 4}); }),
              HasSubstr("whether [rows, 4] equals [2, 4] is not known"));
  EXPECT_UNTRACEABLE("'rows + 1' has no value", (x.extent(0) + 1).value());
  EXPECT_UNTRACEABLE("whether rows equals 4 is not known", x.extent(0) == 4);
  EXPECT_UNTRACEABLE("has no value", unstack(x));
  EXPECT_UNTRACEABLE("has no value", from_vector(std::vector<int>(4), {x.extent(0)}));
}

TEST(Tracing, RefusesWhatNoSizeCouldMakeRight) {
  EXPECT_UNTRACEABLE("cannot broadcast f32[rows, 4] with f32[4, rows]", x + x.t());
  EXPECT_UNTRACEABLE("cannot broadcast", x + ones({"others", 4}));
  EXPECT_UNTRACEABLE("the numbers of elements differ", x.reshape({"rows", 3}));
  EXPECT_UNTRACEABLE("out of range", x[x.extent(0)]);
  EXPECT_UNTRACEABLE("negative extent", zeros({-x.extent(0) - 1}));
  EXPECT_UNTRACEABLE("does not have extent 1", x.squeeze(0));
}

TEST(Tracing, LetsCodeAskForWhatIsKnown) {
  const Tensor limit = tensor(3) * 2;
  const auto body = [&](const Tensors& in) {
    const Tensor& x = in[0];
    EXPECT_EQ(x.size(1), 4);
    EXPECT_NE(x.shape(), Shape({2, 5}));
    EXPECT_TRUE(x.extent(0) * 4 / 2 == x.extent(0) + x.extent(0));
    EXPECT_TRUE(x.extent(0) + 1 != x.extent(0));
    EXPECT_EQ(pad(x, {{1, 1}, {0, 0}})[Slice(1, -1)].shape(), x.shape());
    EXPECT_EQ(x[Slice(1)][Slice(none, -1)].shape(), x[Slice(2)].shape());
    return Tensors{copy((x + limit.item<int>()).eval())};
  };
  const Function f = trace(body, {{f32, {"rows", 4}, cpu, "x"}});
  EXPECT_EQ(f({ones({2, 4})})[0].sum().item<int>(), 56);
  EXPECT_EQ(f.parameters().at(0).shape, Shape({"rows", 4}));
  EXPECT_EQ(f.parameters().at(0).name, "x");
}

TEST(Tracing, NamesExtentsInTheOrderOfTheirAppearance) {
  const auto body = [](const Tensors& in) { return Tensors{in[1].narrow(0, "at", 1)}; };
  EXPECT_THAT(trace(body, {{f32, {"z", 0}}, {f32, {"b", "z", "a"}}}).size_names(),
              ElementsAre("z", "b", "a", "at"));
}

TEST(Tracing, ChecksAtTheCallWhatDependsOnIt) {
  const auto body = [](const Tensors& in) {
    return Tensors{in[0].reshape({"rows", "columns"})[Slice(none, 2)] + ones({2, 1})};
  };
  const Function f = trace(body, {{f32, {"n"}}});
  EXPECT_THAT(f({arange(6, f32)}, {{"rows", 3}, {"columns", 2}})[0].to_vector<int>(),
              ElementsAre(1, 2, 3, 4));
  EXPECT_THAT([&] { f({ones({6})}, {{"rows", 4}, {"columns", 2}}); },
              ThrowsMessage<ShapeError>(HasSubstr("numbers of elements differ")));
  EXPECT_THAT([&] { f({ones({6})}, {{"rows", 1}, {"columns", 6}}); },
              ThrowsMessage<ShapeError>(HasSubstr("min(rows, 2) and 2 differ")));

  const Function narrow = trace([](const Tensors&) { return Tensors{arange("n", u8)}; }, {});
  EXPECT_EQ(narrow({}, {{"n", 256}})[0][-1].item<int>(), 255);
  EXPECT_THAT([&] { narrow({}, {{"n", 257}}); }, ThrowsMessage<Error>(HasSubstr("does not fit in u8")));
}

TEST(Tracing, KeepsItsTensorsAndNamesToItself) {
  Tensor escaped;
  const Function first = trace([&](const Tensors& in) { return Tensors{escaped = in[0] * 2}; }, {{f32, {2}}});
  EXPECT_THAT([&] { escaped.item<float>(); }, ThrowsMessage<Error>(HasSubstr("is traced")));
  EXPECT_THAT([&] { trace([&](const Tensors& in) { return Tensors{in[0] + escaped}; }, {{f32, {2}}}); },
              ThrowsMessage<Error>(HasSubstr("another trace")));
  EXPECT_THAT([] { zeros({"n"}); }, ThrowsMessage<ShapeError>(HasSubstr("'n' is used outside trace")));
  EXPECT_THAT([] { ones({4}).narrow(0, "n", 1); }, ThrowsMessage<ShapeError>(HasSubstr("outside trace")));
  EXPECT_THAT([] { Extent("n") / "parts"; }, ThrowsMessage<ShapeError>(HasSubstr("outside trace")));
  EXPECT_THAT([] { Extent("two words"); },
              ThrowsMessage<ShapeError>(HasSubstr("letters, digits and underscores")));
  EXPECT_THAT([] { Extent("i0"); }, ThrowsMessage<ShapeError>(HasSubstr("reserved")));
}

TEST(Tracing, EvaluatesNothingHoweverLongTheFunction) {
  const auto body = [](const Tensors& in) {
    Tensor x = in[0];
    for (int step = 0; step < 5000; ++step) x = x + 1;
    return Tensors{x};
  };
  const Counters before = counters();
  const Function f = trace(body, {{i32, {"n"}}});
  EXPECT_EQ((counters() - before).kernels_launched, 0);
  EXPECT_THAT(f({tensor({1, 2})})[0].to_vector<int>(), ElementsAre(5001, 5002));
}

}  // namespace
}  // namespace plait
