// One HTTP request by libcurl, and trying it again.
#pragma once

#include <curl/curl.h>

#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace models {

// A failure that may pass, such as a busy server or a dropped connection.
class TransientError : public std::runtime_error {
 public:
  explicit TransientError(const std::string& message, double seconds_to_wait = -1)
      : runtime_error(message), seconds(seconds_to_wait) {}
  double seconds;  // that the server asks to wait, or negative
};

// Calls `attempt` until it throws no TransientError, five times at most, with growing pauses.
void with_retries(const std::function<void()>& attempt);

// It follows redirects. The token, unless it is empty, goes to the URL's own server and to no other.
class Request {
 public:
  Request(std::string url, const std::string& token);

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }
  void add_header(const std::string& line);
  // Throws if no whole reply came, or one that says to try later.
  void perform();

  // Of the last reply. A header that is missing is empty.
  int status() const;
  std::string header(const char* name) const;
  // From the first reply that has it, which may be a redirect.
  std::string first_header(const char* name) const;

 private:
  std::string header(const char* name, int reply) const;

  std::string url_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace models
