// linalg in graph files, which are not trusted.
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

namespace plait {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

Function with_statements(const std::string& statements) {
  return Function::parse("plait 2\nsize n\n%a: f32[2, 2] = input\n" + statements);
}

TEST(LinalgInGraphFiles, TypesMayBeLeftOut) {
  const Function function = Function::parse(
      "plait 2\n%a: f32[2, 2] = input\n%b: f32[2, 1] = input\n%r = linalg solve %a, %b check\n%x = result 0 "
      "%r\noutput %x\n");
  EXPECT_THAT(function.dump(), HasSubstr("= linalg solve %a, %b check 0"));
  EXPECT_THAT(function({2 * eye(2), ones({2, 1})})[0].to_vector<float>(), ElementsAre(0.5, 0.5));
  EXPECT_THROW((void)function({ones({2, 2}), ones({2, 1})}), LinAlgError);
}

TEST(LinalgInGraphFiles, WhatWouldBeUnsafeIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"%r = linalg lu %a\n", "a routine"},
      {"%r = linalg solve %a\n", "as many operands as its routine"},
      {"%r = linalg det %a complex\n%x = result 0 %r\n", "batches of matrices"},
      {"%r = linalg det %a check\n", "only a routine that can fail"},
      {"%b: f32[2, 3] = input\n%r = linalg inv %b\n", "must be square"},
      {"%b: f32[3, 3] = input\n%r = linalg solve %a, %b\n", "the same batch and rows"},
      {"%b: f32[2] = input\n%r = linalg solve %a, %b\n%x = result 0 %r\n", "of one rank"},
      {"%b: f64[2, 2] = input\n%r = linalg solve %a, %b\n", "all f32 or all f64"},
      {"%b: f16[2, 2] = input\n%r = linalg inv %b\n", "all f32 or all f64"},
      {"%b: f32[2, 2, 3] = input\n%r = linalg inv %b complex\n", "last extent must be 2"},
      {"%r = linalg qr %a\n%x = result 2 %r\n", "one of its operand's results"},
      {"%r = linalg qr %a\n%x: f32[2, 3] = result 1 %r\n", "the type of that result"},
      {"%r = linalg qr %a\n%x = neg %r\n", "a result, and nothing else"},
      {"%r = linalg qr %a\noutput %r\n", "only its results"},
      {"%b: f32[100000000000, 1] = input\n%r = linalg qr_complete %b\n", "line 5"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { with_statements(each.first + "output %a\n"); },
                ThrowsMessage<Error>(HasSubstr(each.second)))
        << each.first;
  }
}

TEST(LinalgInGraphFiles, ANamedExtentMustTurnOutRight) {
  const Function result =
      with_statements("%b: f32[n] = input\n%r = linalg svdvals %a\n%s: f32[n] = result 0 %r\noutput %s\n");
  EXPECT_THAT(result({eye(2), ones({2})})[0].to_vector<float>(), ElementsAre(1, 1));
  EXPECT_THROW((void)result({eye(2), ones({300})}), ShapeError);
  const Function parts =
      with_statements("%b: f32[1, 1, n] = input\n%r = linalg det %b complex\n%d = result 0 %r\noutput %d\n");
  EXPECT_THAT(parts({eye(2), ones({1, 1, 2})})[0].to_vector<float>(), testing::Each(testing::FloatEq(1)));
  EXPECT_THROW((void)parts({eye(2), ones({1, 1, 1})}), ShapeError);
}

TEST(LinalgInGraphFiles, ARuleMustFitItsMatrices) {
  const Function function =
      Function::parse("plait 2\n%a: f32[2, 3] = input\n%p = neg %a\ngradient pinv of %p by %a\noutput %p\n");
  const auto loss = [&](const Tensors& in) { return function(in)[0].sum(); };
  EXPECT_THAT([&] { (void)grad(loss, {ones({2, 3})}); }, ThrowsMessage<Error>(HasSubstr("does not fit")));
}

}  // namespace
}  // namespace plait
