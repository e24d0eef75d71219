// Graph files as text: what is read, what is printed, and what is refused.
#include <fstream>
#include <sstream>
#include <string>

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "ir/text/program_text.h"

namespace plait {
namespace {

using ir::parse_program, testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::StartsWith;

std::string sample(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(PLAIT_GRAPH_FILES "/" + name, std::ios::binary).rdbuf();
  return text.str();
}

std::string complaint_about(const std::string& text) {
  try {
    parse_program(text);
  } catch (const ir::ParseError& error) {
    return error.what();
  }
  return "it was accepted";
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

// That file is never to change: users have files like it.
TEST(GraphFile, Version1StillMeansTheSame) {
  const Function f = Function::parse(sample("version_1.plait"));
  EXPECT_THAT(f.size_names(), ElementsAre("rows", "at"));
  ASSERT_EQ(f.parameters().size(), 1U);
  EXPECT_EQ(f.parameters()[0].name, "x");
  const Tensors y = f({tensor({{4.f, 8.f, 1.f, 0.f}, {-4.f, -2.f, 0.f, 16.f}})}, {{"at", 1}});
  ASSERT_EQ(y.size(), 6U);
  EXPECT_THAT(y[0].to_vector<int>(), ElementsAre(7, 9));
  EXPECT_THAT(y[1].to_vector<float>(), ElementsAre(4, 8, 1, 0, 0, 3, 0, 2));
  EXPECT_THAT(y[2].to_vector<int>(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(y[3].to_vector<int>(), ElementsAre(64, 63));
  EXPECT_THAT(y[4].to_vector<int>(), ElementsAre(1, 0));
  EXPECT_EQ(bitcast(y[5], u16).item<int>(), 0x7e01);
  EXPECT_THAT([&] { f({zeros({0, 4})}, {{"at", 0}}); },
              testing::ThrowsMessage<ShapeError>(HasSubstr(R"(model.cc:7: "x" has no rows # at all)")));
}

TEST(GraphFile, PrintsWhatItRead) {
  for (const char* name : {"version_1.plait", "version_2.plait"})
    EXPECT_EQ(to_string(parse_program(sample(name))), sample(name));
}

TEST(GraphFile, TakesWhatEditorsSave) {
  const std::string plain = sample("softmax.plait");
  const std::string printed = to_string(parse_program(plain));
  for (const std::string& text : {
           absl::StrReplaceAll(plain, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(plain, {{"\n", "\r"}}),
           absl::StrReplaceAll(plain, {{"\n", " \t# caf\xc3\xa9 \"\n\n  "}}),
           absl::StrReplaceAll(plain, {{" ", "\t"}}),
           "\xef\xbb\xbf" + plain,
           "# before the version\n\n" + plain,
           plain.substr(0, plain.size() - 1),
       }) {
    EXPECT_EQ(to_string(parse_program(text)), printed) << text;
  }
}

TEST(GraphFile, KeepsEveryBitOfData) {
  for (size_t row = 0; row < ir::kDTypes.size(); ++row) {
    for (const int64_t count : {0, 1, 64, 65}) {
      const auto dtype = static_cast<ir::DType>(row);
      std::vector<std::byte> bytes(count * byte_size(dtype));
      for (size_t k = 0; k < bytes.size(); ++k)
        bytes[k] = static_cast<std::byte>(k < 9 ? 255 : k * k * 37 + k);
      ir::Program program{.inputs = {{"table", ir::Data::of(0, bytes)}}};
      program.graph.input_count = 1;
      program.graph.outputs = {
          {program.graph.add({ir::Op::input, dtype, {count}, {}, ir::Input{0, {1}, 64}})}};
      const std::string text = to_string(program);
      EXPECT_EQ(parse_program(text).inputs.at(0).data->read(), bytes) << text;
      EXPECT_EQ(text.find("base64") != std::string::npos,
                count * byte_size(dtype) > 64 * byte_size(part_dtype(dtype)) || (row == 0 && count > 0))
          << text;
    }
  }
}

TEST(GraphFile, KeepsItsDevice) {
  const std::string text = "plait 1\ndevice cuda 3\n%0: i64[2] = iota\noutput %0\n";
  EXPECT_EQ(Function::parse(text).dump(), text);
}

TEST(GraphFile, AMistakeGetsACaret) {
  EXPECT_EQ(complaint_about("plait 1\r\n\r\n\t%y: f32[2 = input\r\n"),
            "line 3, column 12: expected ']', found '='\n"
            "  \t%y: f32[2 = input\n"
            "  \t          ^");
  EXPECT_EQ(complaint_about("plait 1\nsource \"\xc3\xa9\" \x1b"),
            "line 2, column 12: expected the end of the line, found '\\x1b'\n"
            "  source \"\xc3\xa9\" ?\n"
            "             ^");
  const std::string in_a_long_line = complaint_about("plait 1\n%x: u8[9] = input data [" +
                                                     repeated("1, ", 999) + "x, " + repeated("1, ", 999));
  EXPECT_THAT(in_a_long_line, StartsWith("line 2, column 3022: 'x' is not a value of u8\n  ..."));
  EXPECT_LT(in_a_long_line.size(), 300U);
  EXPECT_THAT([] { Function::parse("plait 1\n?"); },
              testing::ThrowsMessage<Error>(HasSubstr("parse: line 2, column 1: ")));
}

TEST(GraphFile, RefusesOtherFiles) {
  EXPECT_THAT(complaint_about(""), StartsWith("line 1, column 1: expected 'plait 2'"));
  EXPECT_THAT(complaint_about("\x93NUMPY"), HasSubstr("expected 'plait 2'"));
  EXPECT_THAT(complaint_about("\xff\xfep"), HasSubstr("UTF-16"));
  EXPECT_THAT(complaint_about("plait 3 with more\n?"),
              HasSubstr("version 3, and this plait reads up to version 2"));
  EXPECT_THAT(complaint_about("plait 1\n%x: f32[] = input\n"), HasSubstr("without an 'output'"));
}

void expect_refused(std::initializer_list<std::pair<std::string, const char*>> cases) {
  const std::string prelude =
      "plait 1\nsize n\n%x: f32[2, 3] = input\n%v: f32[n] = input\n%c: f32[] = constant 1\n";
  for (const auto& [line, reason] : cases) {
    EXPECT_THAT(complaint_about(prelude + line + "\noutput %x"),
                AllOf(StartsWith("line 6, column "), HasSubstr(reason)))
        << line.substr(0, 100);
  }
}

TEST(GraphFile, SaysWhatIsWrong) {
  expect_refused({
      {"size n", "declared twice"},
      {"size i3", "reserved"},
      {"size 3d", "expected a name"},
      {"size m typical 2000000000000000000", "a number up to"},
      {"device tpu", "'cpu' or 'cuda'"},
      {"require i0 >= 0", "only of sizes"},
      {"require n >= 1 else \"open", "does not end"},
      {R"(source "C:\src")", "unknown escape"},
      {"%y: f32[m] = input", "'m' is not declared"},
      {"%y: f32[] = input 0", "input 0 is defined twice"},
      {"%y: f32[] = input 3", "there is input 3, but no input 2"},
      {"%y: f32[] = input align 128", "up to 64"},
      {"%y: f32[] = scalar", "expected 'value'"},
      {"%y: f16[] = scalar value 1e6", "not a value of f16"},
      {"%y: f32[2] = input data [1, 2, 3]", "the shape has 2 elements, and the data has 3"},
      {"%y: f32[2] = input data [1 2]", "expected ',' or ']'"},
      {"%y: f32[2] = input data [1, 2", "expected ',' or ']'"},
      {"%y: f32[1] = input data base64 AAA", "inside an element"},
      {"%y: f32[1] = input data base64 !", "not base64"},
      {"%y: f32[1] = input offset 2 data [1]", "past the end"},
      {"%y = neg %x line 3", "needs a 'source'"},
      {"%y = add %x, %v", "add: an operand must have its shape"},
      {"%y = reduce sum %x axes [1, 1]", "comes twice"},
      {"%y =\xc2\xa0neg %x", "not ASCII"},
  });
}

TEST(GraphFile, RefusesAccessesOutsideABuffer) {
  expect_refused({
      {"%y: f32[4] = view %x[0, i0]", "reads outside axis 1"},
      {"%y: f32[3] = view %x[-1, i0]", "reads outside axis 0"},
      {"%y: f32[n] = view %x[2, i0]", "reads outside axis 0"},
      {"%y: f32[5] = view %x[0, i0 - 1] if i0 >= 1 else %c", "reads outside axis 1"},
      {"%y: f32[5] = view %x[0, i0%4]", "reads outside axis 1"},
      {"%y: f32[5] = view %x[0, i0*(4 - i0)]", "reads outside axis 1"},
      {"%y: f32[5] = view %x[0, 4611686018427387904*i0]", "does not fit in 64 bits"},
      {"%y: f32[3] = view %x[0, 2/(i0 + 1)]", "must not depend on a position"},
      {"%y: f32[999999, 999999] = view %x[0, min(i0, i1) + max(i0, i1) - i0 - i1]", "cannot prove"},
      {"%y: f32[2, 3] = update %x, %c at [2, 0]", "writes outside axis 0"},
      {"%y: f32[2, 3] = update %x, %x at [i0, 0]", "two elements may go to one place"},
      {"%y: f32[n] = update %v, %x at [i0 + i1]", "two elements may go to one place"},
      {"%y: f32[2] = input strides [2] data [1, 2]", "outside its data"},
      {"%y: f32[2] = input strides [-1] data [1, 2]", "outside its data"},
      {"%y: f32[2] = input strides [0] expendable data [1]", "must be row-major"},
  });
}

TEST(GraphFile, RefusesLookupsOutsideABuffer) {
  const std::string prelude = "plait 1\n%x: f32[2, 3] = input\n%k: i64[3] = input\n%w: f32[3] = input\n";
  const std::pair<const char*, const char*> cases[] = {
      {"%y: f32[3] = gather %x, %k at [i1, i0] below [3]", "outside axis 0"},
      {"%y: f32[3] = gather %x, %k at [0, i1 - 1] below [3]", "outside axis 1"},
      {"%y: f32[3] = gather %x, %k at [i1/2, 0] below [3]", "must be linear"},
      {"%y: f32[3] = gather %x, %k at [0, i1] below [0]", "must be positive"},
      {"%y: f32[3] = gather %x, %k at [i1, i2] below [2, 3]", "a limit for each"},
      {"%y: f32[3] = gather %x, %w at [0, i1] below [3]", "must be i64"},
      {"%y: f32[4] = gather %x, %k at [0, i1] below [3]", "each position"},
      {"%y: f32[2, 3] = scatter %x, %w at [0, i1] below [3]", "a base, values and indices"},
      {"%y: f32[2, 3] = scatter %x, %w, %k at [0, i0] below [3]", "must occur"},
      {"%y: f32[2, 3] = scatter_add %x, %w, %k at [i1, i0] below [3]", "outside axis 0"},
      {"%y: i64[3] = search_left %x, %w at [0, 2*i1] below [3]", "outside axis 1"},
      {"%y: i64[3] = check_index %k extent 0", "an empty axis"},
  };
  for (const auto& [line, reason] : cases)
    EXPECT_THAT(complaint_about(prelude + line + "\noutput %y"), HasSubstr(reason)) << line;
  EXPECT_THAT(
      complaint_about(
          prelude + "%b: f32[9] = input\n%y: f32[9] = scatter %b, %w, %k at [i0 + i1] below [3]\noutput %y"),
      HasSubstr("two elements may go to one place"));
}

TEST(GraphFile, HasLimits) {
  expect_refused({
      {"%y: f32[" + repeated("(", 100'000), "nests too deeply"},
      {"%y: f32[n" + repeated("/2", 100'000), "nests too deeply"},
      {"%y: f32[n" + repeated("*n", 100'000), "too much work"},
      {"%y: f32[" + repeated("(n + n/2 + n/3 + n/5 + n/7)*", 30) + "1] = input", "too large"},
      {"%y: f32[" + repeated("n + n/2 + n/3 + n/5 + n/7, ", 30) + "1] = input", "number of elements"},
      {"%y: f32[" + repeated("1, ", 32) + "1] = input", "rank is above 32"},
      {"%y: f32[4294967296, 4294967296, n] = input", "2^60 elements"},
      {"%y: f32[9223372036854775807 + 1] = input", "does not fit"},
      {"%y: f32[9223372036854775808] = input", "a number up to"},
  });
}

}  // namespace
}  // namespace plait
