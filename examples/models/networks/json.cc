#include "examples/models/networks/json.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

namespace models {

struct Json::Document {
  std::string file_name;
  nlohmann::json root;
};

Json::Json(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string key)
    : document_(std::move(document)), value_(&value), key_(std::move(key)) {}

Json Json::read(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path.string() + ": cannot open it");
  std::ostringstream text;
  text << file.rdbuf();
  return parse(std::move(text).str(), path);
}

Json Json::read_if_present(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? read(path) : parse("null", path);
}

Json Json::parse(const std::string& text, std::string file_name) {
  if (text.starts_with("version https://git-lfs"))
    throw std::runtime_error(file_name + ": it is a Git LFS pointer: run 'git lfs pull'");
  try {
    return adopt(nlohmann::json::parse(text), file_name);
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(file_name + ": it is not valid JSON: " + error.what());
  }
}

Json Json::adopt(nlohmann::json&& root, std::string file_name) {
  const auto document = std::make_shared<Document>();
  document->file_name = std::move(file_name);
  document->root = std::move(root);
  return {document, document->root, ""};
}

const std::string& Json::file_name() const { return document_->file_name; }

Json Json::operator[](const std::string& key) const {
  static const nlohmann::json absent;
  expect(value_->is_object() || is_null(), "an object");
  const auto found = value_->find(key);
  return {document_, found == value_->end() ? absent : *found, key_.empty() ? key : key_ + "." + key};
}

std::vector<Json> Json::elements() const {
  expect(is_list(), "a list");
  std::vector<Json> all;
  all.reserve(value_->size());
  for (const nlohmann::json& element : *value_) all.push_back({document_, element, key_});
  return all;
}

void Json::for_each_member(const std::function<void(const std::string&, const Json&)>& visit) const {
  expect(value_->is_object(), "an object");
  for (auto member = value_->begin(); member != value_->end(); ++member)
    visit(member.key(), {document_, *member, key_});
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::is_text() const { return value_->is_string(); }
bool Json::is_list() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }

const std::string& Json::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

double Json::number() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

bool Json::flag() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

int64_t Json::index() const {
  expect(value_->is_number_unsigned() && value_->get<uint64_t>() <= INT32_MAX,
         "an integer from 0 to 2^31 - 1");
  return value_->get<int64_t>();
}

int64_t Json::count() const {
  expect(index() > 0, "above 0");
  return index();
}

void Json::require(bool is_supported) const {
  if (is_supported) return;
  fail((value_->is_primitive() ? "is " + value_->dump() : "is set") +
       ", which this example does not implement");
}

void Json::expect(bool holds, const char* kind) const {
  if (!holds) fail(is_null() ? "is missing" : std::string("must be ") + kind);
}

void Json::fail(const std::string& problem) const {
  throw std::runtime_error(document_->file_name + ": " + (key_.empty() ? "it" : "'" + key_ + "'") + " " +
                           problem);
}

}  // namespace models
