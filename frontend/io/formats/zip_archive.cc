#include "frontend/io/formats/zip_archive.h"

#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <tuple>

#include "frontend/io/formats/refusal.h"

namespace plait::detail {
namespace {

// Deflate's longest match is 258 bytes, and takes two bits at least.
constexpr uint64_t kHighestRatio = 1032;
// zlib's default, which NumPy uses. libzip's own is several times slower.
constexpr zip_uint32_t kDeflateLevel = 6;
// 1980-01-01, the first that the format has, so that equal tensors give equal files.
constexpr zip_uint16_t kDate = (1 << 5) | 1;

std::string describe_error(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

ZipHandle open_archive(int descriptor, const std::string& start) {
  // libzip closes the descriptor, unless it fails.
  const int own = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  int code = 0;
  if (zip_t* archive = zip_fdopen(own, 0, &code)) return {archive, zip_discard};
  const std::string reason = describe_error(code);
  ::close(own);
  if (code != ZIP_ER_NOZIP) refuse("its zip directory cannot be read: ", reason);
  if (start.find("data.pkl") != std::string::npos) refuse_pytorch_checkpoint();
  refuse("it is truncated or damaged: the zip directory at its end is missing");
}

zip_stat_t status_of(zip_t* archive, uint64_t member) {
  zip_stat_t status;
  if (zip_stat_index(archive, member, 0, &status) != 0)
    refuse("its zip directory cannot be read: ", zip_strerror(archive));
  return status;
}

zip_stat_t readable_status_of(zip_t* archive, uint64_t member) {
  const zip_stat_t status = status_of(archive, member);
  if (status.encryption_method != ZIP_EM_NONE) refuse("it is encrypted");
  if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE)
    refuse("it is compressed by method ", status.comp_method, ", and is neither stored nor deflated");
  if (status.comp_method == ZIP_CM_STORE ? status.size != status.comp_size
                                         : status.size / kHighestRatio > status.comp_size) {
    refuse("it claims ", status.size, " bytes, which its ", status.comp_size, " in the archive cannot give");
  }
  return status;
}

class MemberSource : public Source {
 public:
  MemberSource(zip_t* archive, const zip_stat_t& status)
      : Source(status.size), file_(zip_fopen_index(archive, status.index, 0), zip_fclose) {
    if (file_ == nullptr) refuse("it cannot be read: ", zip_strerror(archive));
  }

  // libzip compares the CRC on reaching the end.
  void finish() {
    std::array<std::byte, 4096> spare{};
    while (remaining() != 0) read(spare.data(), std::min(remaining(), spare.size()), "the rest");
    if (read_some(spare) != 0) refuse("it is longer than the zip directory says");
  }

 private:
  size_t read_some(std::span<std::byte> destination) {
    // Some versions of libzip hand zlib a count of 32 bits.
    constexpr size_t kMostAtOnce = size_t{1} << 30;
    const zip_int64_t count =
        zip_fread(file_.get(), destination.data(), std::min(destination.size(), kMostAtOnce));
    if (count < 0) refuse("it is damaged: ", zip_file_strerror(file_.get()));
    return count;
  }

  void fetch(std::span<std::byte> destination) override {
    while (!destination.empty()) {
      const size_t count = read_some(destination);
      if (count == 0) refuse("it is truncated: it is shorter than the zip directory says");
      destination = destination.subspan(count);
    }
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

// Lets libzip write into a file that is open already. Given a path, it would make a temporary file of its
// own.
class OpenOutput {
 public:
  explicit OpenOutput(int descriptor) : descriptor_(descriptor) { zip_error_init(&error_); }
  OpenOutput(const OpenOutput&) = delete;
  OpenOutput& operator=(const OpenOutput&) = delete;
  ~OpenOutput() { zip_error_fini(&error_); }

  // It must not outlive this.
  ZipHandle start_archive() {
    const auto callback = [](void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
      return static_cast<OpenOutput*>(self)->obey(command, data, size);
    };
    zip_source_t* source = zip_source_function_create(callback, this, &error_);
    if (zip_t* archive = source ? zip_open_from_source(source, ZIP_TRUNCATE, &error_) : nullptr)
      return {archive, zip_discard};
    zip_source_free(source);
    refuse("cannot write it: ", zip_error_strerror(&error_));
  }

 private:
  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = 0;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        return write(static_cast<const char*>(data), size);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
        return ::lseek(descriptor_, seek->offset, seek->whence) < 0 ? fail(ZIP_ER_SEEK) : 0;
      }
      case ZIP_SOURCE_TELL_WRITE:
        return ::lseek(descriptor_, 0, SEEK_CUR);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, size);
      default:
        return 0;  // there is nothing to read, and the caller commits the file or drops it
    }
  }

  zip_int64_t write(const char* bytes, zip_uint64_t size) {
    for (zip_uint64_t done = 0; done < size;) {
      const ssize_t count = ::write(descriptor_, bytes + done, size - done);
      if (count < 0 && errno != EINTR) return fail(ZIP_ER_WRITE);
      if (count > 0) done += count;
    }
    return static_cast<zip_int64_t>(size);
  }

  zip_int64_t fail(int code) {
    zip_error_set(&error_, code, errno);
    return -1;
  }

  int descriptor_;
  zip_error_t error_{};
};

void add_member(zip_t* archive, const ZipMember& member, bool deflates) {
  if (member.name.find('\0') != std::string::npos || member.name.size() > UINT16_MAX)
    refuse("a name in a zip archive has no zero byte, and at most ", UINT16_MAX, " bytes");
  std::vector<zip_buffer_fragment_t> fragments;
  for (const std::span<const std::byte> piece : member.pieces) {
    // libzip only reads them.
    auto* bytes = reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(piece.data()));
    if (!piece.empty()) fragments.push_back({bytes, piece.size()});
  }
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  if (source == nullptr) refuse("cannot write it: ", zip_strerror(archive));
  const zip_int64_t index = zip_file_add(archive, member.name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    if (zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_INVAL) refuse("its name is not UTF-8");
  }
  if (index < 0 || zip_file_set_dostime(archive, index, 0, kDate, 0) != 0 ||
      zip_set_file_compression(archive, index, deflates ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                               deflates ? kDeflateLevel : 0) != 0) {
    refuse("cannot write it: ", zip_strerror(archive));
  }
}

}  // namespace

ZipReader::ZipReader(int descriptor, Source& input) : archive_(nullptr, zip_discard) {
  const uint64_t size = input.remaining();
  input.require(4, "the signature");
  const std::string start = input.read_at_most(kTellingBytes);
  if (!start.starts_with("PK")) {
    refuse_other_format(start, "a .npz file");
    refuse("it is not a .npz file");
  }
  archive_ = open_archive(descriptor, start);
  list_members(size);
}

void ZipReader::list_members(uint64_t file_size) {
  uint64_t unclaimed = file_size;
  const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
  for (zip_int64_t member = 0; member < count; ++member) {
    const zip_stat_t status = status_of(archive_.get(), member);
    const std::string_view name = status.name;
    // Members that share their bytes are how a small archive inflates past kHighestRatio.
    if (status.comp_size > unclaimed)
      refuse("its members claim more than the ", file_size, " bytes that it has");
    unclaimed -= status.comp_size;
    if (!name.ends_with('/')) members_.emplace(name, member);
  }
}

std::unique_ptr<Source> ZipReader::open(uint64_t member) const {
  return std::make_unique<MemberSource>(archive_.get(), readable_status_of(archive_.get(), member));
}

void ZipReader::read(uint64_t member, const std::function<void(Source&)>& consume) const {
  MemberSource source(archive_.get(), readable_status_of(archive_.get(), member));
  consume(source);
  source.finish();
}

void write_zip(int descriptor, std::span<const ZipMember> members, bool deflates) {
  OpenOutput output(descriptor);
  ZipHandle archive = output.start_archive();
  for (const ZipMember& member : members)
    concerning("member", member.name, [&] { add_member(archive.get(), member, deflates); });
  if (zip_close(archive.get()) != 0) refuse("cannot write it: ", zip_strerror(archive.get()));
  std::ignore = archive.release();  // zip_close has freed it
}

}  // namespace plait::detail
