#include "examples/models/support/download.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>
#include <fstream>
#include <stdexcept>

#include "examples/models/support/http.h"

namespace models {
namespace {

namespace fs = std::filesystem;

constexpr int kOk = 200, kPartialContent = 206, kRangeNotSatisfiable = 416;

// One line that is redrawn on a terminal, and elsewhere a line for each quarter of a large file.
class Progress {
 public:
  explicit Progress(std::string name) : name_(std::move(name)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (on_terminal_ && shown_step_ >= 0) std::fputc('\n', stderr);
  }

  // The total is negative if it is not known.
  void show(int64_t done, int64_t total) {
    if (done < total && total < 10'000'000 && !on_terminal_) return;
    const int64_t steps = on_terminal_ ? 1000 : 4;
    const int64_t step = total > 0 ? done * steps / total : done * steps / 1'000'000'000;
    if (step == shown_step_) return;
    shown_step_ = step;
    std::fprintf(stderr, "%s%s: %.1f", on_terminal_ ? "\r" : "", name_.c_str(), done / 1e6);
    if (total > 0) std::fprintf(stderr, " of %.1f", total / 1e6);
    std::fputs(on_terminal_ ? " MB" : " MB\n", stderr);
  }

 private:
  std::string name_;
  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
  int64_t shown_step_ = -1;
};

class Transfer {
 public:
  Transfer(const std::string& url, const std::string& token, const fs::path& path, int64_t size)
      : request_(url, token),
        path_(path),
        part_(path.string() + ".part"),
        version_(path.string() + ".etag"),
        progress_(path.filename()),
        size_(size) {}

  int run() {
    request_.set(CURLOPT_WRITEFUNCTION, &Transfer::on_data);
    request_.set(CURLOPT_WRITEDATA, this);
    ask_for_the_rest();
    try {
      request_.perform();
    } catch (const std::runtime_error&) {
      if (failure_) std::rethrow_exception(failure_);
      throw;
    }
    if (request_.status() == kRangeNotSatisfiable) discard();
    if (!has_contents()) return request_.status();
    finish();
    return kOk;
  }

 private:
  bool has_contents() const { return request_.status() == kOk || request_.status() == kPartialContent; }

  // If the file has changed since, If-Range makes the server send all of it.
  void ask_for_the_rest() {
    std::getline(std::ifstream(version_), etag_);
    if (!etag_.starts_with('"') || !fs::exists(part_)) return;  // a weak tag does not vouch for bytes
    received_ = static_cast<int64_t>(fs::file_size(part_));
    request_.add_header("Range: bytes=" + std::to_string(received_) + "-");
    request_.add_header("If-Range: " + etag_);
  }

  void start_writing() {
    const bool resumes = request_.status() == kPartialContent;
    if (resumes &&
        (request_.header("ETag") != etag_ ||
         !request_.header("Content-Range").starts_with("bytes " + std::to_string(received_) + "-"))) {
      discard();
      throw TransientError("the server sent the wrong part of " + path_.filename().string());
    }
    if (!resumes) {
      discard();
      received_ = 0;
      std::ofstream(version_) << request_.header("ETag");
    }
    output_.open(part_, std::ios::binary | std::ios::app);
  }

  void check_output() const {
    if (!output_) throw std::runtime_error("cannot write " + part_.string() + ": " + std::strerror(errno));
  }

  // No exception may pass through libcurl. A short count stops the transfer.
  static size_t on_data(char* data, size_t /*one*/, size_t size, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    if (!self.has_contents()) return size;
    try {
      if (!self.output_.is_open()) self.start_writing();
      self.output_.write(data, static_cast<std::streamsize>(size));
      self.check_output();
      self.received_ += static_cast<int64_t>(size);
      self.progress_.show(self.received_, self.size_);
      return size;
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
      return 0;
    }
  }

  void finish() {
    if (!output_.is_open()) start_writing();  // the file is empty
    output_.close();
    check_output();
    if (size_ >= 0 && received_ != size_) {
      discard();
      throw TransientError("the server sent " + std::to_string(received_) + " bytes of " +
                           path_.filename().string() + ", which has " + std::to_string(size_));
    }
    fs::rename(part_, path_);
    fs::remove(version_);
  }

  void discard() const {
    fs::remove(part_);
    fs::remove(version_);
  }

  Request request_;
  fs::path path_, part_, version_;
  Progress progress_;
  int64_t size_;
  std::ofstream output_;
  std::string etag_;  // of the file that the part is from
  int64_t received_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

int download(const std::string& url, const std::string& token, const fs::path& path, int64_t size) {
  int status = 0;
  with_retries([&] {
    status = Transfer(url, token, path, size).run();
    // The part was whole already, or longer than the file. It is gone now.
    if (status == kRangeNotSatisfiable) status = Transfer(url, token, path, size).run();
  });
  return status;
}

}  // namespace models
