#include <gmock/gmock.h>

#include "examples/models/support/jinja/render.h"

namespace models::jinja {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

std::string run(const std::string& source) {
  const auto turn = [](const char* role, const char* content) {
    return Value(Kind::kDict, Members{{"role", role}, {"content", content}});
  };
  return render(source, {{"turns", Value(Kind::kList, Values{turn("system", " Né "), turn("user", "Hi")})}});
}

// The texts are those that Jinja gives.
void expect_texts(const Cases& cases) {
  for (const auto& [source, text] : cases) EXPECT_EQ(run(source), text) << source;
}

void expect_errors(const Cases& cases) {
  for (const auto& [source, message] : cases)
    EXPECT_THAT(std::bind_front(run, source), testing::ThrowsMessage<Error>(testing::HasSubstr(message)))
        << source;
}

TEST(Jinja, DropsWhiteSpaceAroundTags) {
  expect_texts({{"a\r\nb\rc\n\n", "a\nb\nc\n"},
                {"  {% if 1 %}\n\na\n\t{% endif %}\nb", "\na\nb"},
                {"a {% if 1 %} b{% endif %}", "a  b"},
                {"  {{ 1 }}\n {{ 2 }} {% if 1 %}{% endif %}", "  1\n 2 "},
                {"a \n\u3000{{- 1 -}} \n b", "a1b"},
                {"  {%+ if 1 +%}\n{% endif -%} \n a", "  \na"},
                {"a\n {# {{ 1 }} #}\nb {#- c -#} d{##}", "a\nbd"}});
}

TEST(Jinja, ReadsLiterals) {
  expect_texts({{R"({{ 'a\n\'\\' "\u00e9\x41\d" }})", "a\n'\\éA\\d"},
                {"{{ '}} {% x %}' }}{a}", "}} {% x %}{a}"},
                {"{{ {'a': {'b': 2}}.a['b'] }}{{ (1,)|length }}{{ (',')|length }}", "211"},
                {"{{ true }} {{ None }} {{ missing }}.", "True None ."}});
}

TEST(Jinja, FollowsPrecedenceAndPythonsOperators) {
  expect_texts(
      {{"{{ 1 + 2 * 3 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 1 ~ 2 * 2 }}", "7 -4 2 14"},
       {"{{ ' a' + ' b '|trim + '.' }}", " ab."},
       {"{{ '' or 'b' }}{{ 0 and missing.x }}{{ 'c' if 0 }}{{ 1 if 0 else 2 if 1 else 3 }}", "b02"},
       {"{{ not 'a' in 'b' }} {{ 'role' not in turns[0] }} {{ 'a' in missing }}", "True False False"},
       {"{{ true == 1 }} {{ [1] == (1,) }} {{ 'é' > 'z' }} {{ 2 <= 2 }}", "True False True True"},
       {"{{ 'héllo'[1] }}{{ 'héllo'[:-3] }}{{ 'héllo'[::-2] }}{{ 'a'[5] }}", "éhéolh"},
       {"{{ (turns[1:] + turns)[-1].role }}{{ turns[0].name }}{{ turns.0.content.type }}", "user"}});
}

TEST(Jinja, HasFiltersTestsAndMethods) {
  expect_texts(
      {{"{{ turns[0].content|trim|length }}{{ 'uSER'|capitalize }}{{ 'a'.upper() }}", "2UserA"},
       {"{{ 'éaè'.strip('èé') }}|{{ ' a '.lstrip() }}|{{ ' a '.rstrip() }}", "a|a | a"},
       {"{{ 'a,,b'.split(',')|join('-') }} {{ 'aaa'.replace('aa', 'b') }}", "a--b ba"},
       {"{{ 'ab'.startswith(('x', 'a')) }} {{ 'ab'.endswith('a') }}", "True False"},
       {"{{ missing|default('a') }}{{ ''|default('b') }}{{ ''|d('c', true) }}", "ac"},
       {"{{ turns[1].get('name') }}{{ turns[1].get('role', 1) }}{{ turns[1].keys()|first }}", "Noneuserrole"},
       {"{{ turns|selectattr('role', 'equalto', 'user')|map(attribute='content')|join }}", "Hi"},
       {"{{ [0, 1, 2, 3]|reject('odd')|list|reverse|join }}{{ range(5, 0, -2)|join }}", "20531"},
       {"{{ missing is iterable }} {{ none is not defined }} {{ 1 is true }}", "True False False"},
       {"{{ strftime_now('%Y%%')|length }}", "5"}});
}

TEST(Jinja, RunsLoops) {
  expect_texts({{"{% for x in 'abc' if x != 'b' %}{{ loop.index }}{{ x }}{{ loop.last }}{% endfor %}",
                 "1aFalse2cTrue"},
                {"{% for k, v in turns[1].items() %}{{ k }}={{ v }};{% endfor %}", "role=user;content=Hi;"},
                {"{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}"
                 "{% else %}{{ i }}{% endif %}.{% endfor %}",
                 "0.2."}});
}

TEST(Jinja, KeepsAssignmentsInTheirScope) {
  expect_texts(
      {{"{% set x = 1 %}{% for i in 'ab' %}{{ x }}{% set x = 2 %}{{ x }}{% endfor %}{{ x }}", "12121"},
       {"{% set n = namespace(x=0) %}{% for i in 'ab' %}{% set n.x = n.x + 1 %}{% endfor %}{{ n.x }}", "2"},
       {"{% if 1 %}{% set turns = turns[1:] %}{% endif %}{{ turns|length }}", "1"},
       {"{% set x %} a{% set y = 1 %} {% endset %}{{ x|trim }}{{ y }}", "a"},
       {"{% macro m(a, b=a + 1) %}{{ a }}{{ b }}{{ i }}{% endmacro %}"
        "{% for i in 'a' %}{{ m(1) }}{{ m(b=4, a=3) }}{% endfor %}",
        "1234"}});
}

TEST(Jinja, RefusesWhatItCannotReproduce) {
  expect_errors({{"{% if 0 %}{% include 'x' %}{% endif %}", "'include' is not understood"},
                 {"{{ 1 < 2 < 3 }}", "'<' is not understood"},
                 {"{{ 'a'|center }}", "the filter 'center'"},
                 {"{{ 'aa'|replace('a', 'b', 1) }}", "with these arguments"},
                 {"{{ turns }}", "printing a list"},
                 {"{{ 1.5 }}", "the number 1.5"},
                 {"{{ '%s' % 1 }}", "'%' of a string"},
                 {"{{ 65536 * 65536 * 2 }}", "beyond 32 bits"},
                 {"{{ 'é'|upper }}", "beyond ASCII"},
                 {"{{ turns[0].items is defined }}", "'items' of a dict"},
                 {"{% if turns|select %}{% endif %}", "the truth of an iterator"},
                 {"{% set x = turns|select %}{{ x|list|length }}{{ x|list|length }}", "twice"},
                 {"{% set n = namespace(x=1) %}{% for i in 'a' if n.x %}{% endfor %}", "a loop's condition"},
                 {"{% for i in 'a' %}{{ turns|length }}{% endfor %}{% set turns = 1 %}", "setting 'turns'"},
                 {"{% set turns %}{{ turns|length }}{% endset %}", "setting 'turns'"},
                 {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"},
                 {"{{ " + std::string(10'000, '(') + " }}", "nesting"}});
  expect_texts({{"{% if 0 %}{{ 1.5|center }}{% endif %}a", "a"}});
}

TEST(Jinja, FailsWhereJinjaDoes) {
  expect_errors({{"{{ missing.x }}", "an undefined value has no 'x'"},
                 {"{{ 'a' + missing }}", "an undefined value"},
                 {"{{ 1 // 0 }}", "division by zero"},
                 {"{{ raise_exception('No.') }}", "raises \"No.\""},
                 {"{% break %}", "'break'"},
                 {"{% if 1 %}", "a block has no end"},
                 {"{{ 'a }}", "a string has no end"},
                 {"{{ 1", "a tag has no }}"}});
}

}  // namespace
}  // namespace models::jinja
