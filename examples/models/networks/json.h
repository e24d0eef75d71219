// A value in a model's JSON file. Asking for what it does not hold throws, with the file and the key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace models {

class Json {
 public:
  static Json read(const std::filesystem::path& path);
  // Null if there is no such file.
  static Json read_if_present(const std::filesystem::path& path);
  static Json parse(const std::string& text, std::string file_name);
  static Json adopt(nlohmann::json&& root, std::string file_name);

  const std::string& file_name() const;

  // Null if it is absent.
  Json operator[](const std::string& key) const;
  std::vector<Json> elements() const;
  void for_each_member(const std::function<void(const std::string& key, const Json& value)>& visit) const;

  bool is_null() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;

  const std::string& text() const;
  double number() const;
  bool flag() const;
  // Both are below 2^31, so that the product of two cannot overflow.
  int64_t index() const;  // from 0
  int64_t count() const;  // from 1

  std::string text_or(const std::string& fallback) const { return is_null() ? fallback : text(); }
  double number_or(double fallback) const { return is_null() ? fallback : number(); }
  bool flag_or(bool fallback) const { return is_null() ? fallback : flag(); }
  int64_t count_or(int64_t fallback) const { return is_null() ? fallback : count(); }

  // For a setting that would change the results, and that the code does not implement.
  void require(bool is_supported) const;
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  struct Document;
  Json(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string key);
  void expect(bool holds, const char* kind) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string key_;
};

}  // namespace models
