#include "examples/models/support/http.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>

namespace models {
namespace {

constexpr int kAttempts = 5;
constexpr double kFirstPause = 0.5, kLongestPause = 300;  // in seconds
constexpr long kMostRedirects = 10;
constexpr long kSecondsToConnect = 30;
constexpr long kSecondsOfSilence = 300;  // a mirror may fetch the whole file before it answers

// A server that cannot be reached at all is not asked again.
bool was_dropped(CURLcode result, bool has_reply) {
  return result == CURLE_PARTIAL_FILE || result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR ||
         result == CURLE_GOT_NOTHING || result == CURLE_HTTP2 || result == CURLE_HTTP2_STREAM ||
         result == CURLE_SSL_CONNECT_ERROR || (result == CURLE_OPERATION_TIMEDOUT && has_reply);
}

bool is_busy(int status) { return status == 429 || status == 500 || (status >= 502 && status <= 504); }

}  // namespace

void with_retries(const std::function<void()>& attempt) {
  for (int failures = 0;; ++failures) {
    try {
      return attempt();
    } catch (const TransientError& error) {
      if (failures + 1 == kAttempts) throw;
      const double pause =
          std::min(error.seconds >= 0 ? error.seconds : kFirstPause * (1 << failures), kLongestPause);
      std::cerr << error.what() << ". Trying again in " << pause << " s\n";
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    }
  }
}

Request::Request(std::string url, const std::string& token) : url_(std::move(url)) {
  if (curl_ == nullptr) throw std::runtime_error("libcurl cannot start");
  set(CURLOPT_URL, url_.c_str());
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMostRedirects);
  set(CURLOPT_USERAGENT, "plait");
  set(CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kSecondsOfSilence);
  if (!token.empty()) add_header("Authorization: Bearer " + token);
}

void Request::add_header(const std::string& line) {
  headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
}

void Request::perform() {
  set(CURLOPT_ERRORBUFFER, reason_.data());
  set(CURLOPT_HTTPHEADER, headers_.get());
  const CURLcode result = curl_easy_perform(curl_.get());
  const std::string failure = "cannot fetch " + url_ + ": ";
  if (result != CURLE_OK) {
    const std::string message = failure + (reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(result));
    if (was_dropped(result, status() != 0)) throw TransientError(message);
    throw std::runtime_error(message);
  }
  if (!is_busy(status())) return;
  curl_off_t seconds = -1;
  if (!header("Retry-After").empty()) curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
  throw TransientError(failure + "HTTP status " + std::to_string(status()), static_cast<double>(seconds));
}

int Request::status() const {
  long code = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
  return static_cast<int>(code);
}

std::string Request::header(const char* name, int reply) const {
  curl_header* found = nullptr;
  return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, reply, &found) == CURLHE_OK ? found->value : "";
}

std::string Request::header(const char* name) const { return header(name, -1); }

std::string Request::first_header(const char* name) const {
  std::string value;
  for (int reply = 0; reply <= kMostRedirects && value.empty(); ++reply) value = header(name, reply);
  return value;
}

}  // namespace models
