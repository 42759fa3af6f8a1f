#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <string_view>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

/// A JSON array that several processes add to, and that is whole after every addition: each writes over the closing
/// bracket and puts it back, under a lock on the file's second byte. Each holds a shared lock on the first byte, and
/// whoever finds none there starts the file afresh. Its first element has the time from which all count.
class trace_file {
 public:
  /// Throws usage_error if the file cannot be written. With `resume`, what an earlier run left in it stays.
  [[gnu::cold]] trace_file(const std::string& path, bool resume)
      : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    if (file_ < 0 || !lock(F_WRLCK, writing) || !start(resume) || !lock(F_RDLCK, in_use) || !lock(F_UNLCK, writing)) {
      const char* const why = std::strerror(errno);
      if (file_ >= 0) ::close(file_);
      raise<usage_error>({"the trace cannot be written to \"", path, "\": ", why});
    }
  }
  trace_file(const trace_file&) = delete;
  trace_file& operator=(const trace_file&) = delete;
  ~trace_file() { ::close(file_); }

  static std::int64_t now() {
    return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
  }
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }

  /// Each of `elements` has a comma in front. A full disk ends the trace, with one message, and not the program.
  [[gnu::cold]] void add(std::string elements) {
    const std::scoped_lock guard{mutex_};
    if (broken_ || ::getpid() != process_) return;  // a forked child would write its parent's events again
    broken_ = !lock(F_WRLCK, writing);
    const off_t end = ::lseek(file_, 0, SEEK_END) - static_cast<off_t>(closing.size());
    if (broken_ || !write(elements.append(closing), end)) {
      std::perror("shmwin: the trace ends early");
      broken_ = true;
      if (end > 0 && write(closing, end) && ::ftruncate(file_, end + static_cast<off_t>(closing.size())) != 0)
        std::perror("shmwin");
    }
    static_cast<void>(lock(F_UNLCK, writing));
  }

 private:
  static constexpr off_t in_use = 0;
  static constexpr off_t writing = 1;
  static constexpr std::string_view opening = R"([{"name":"shmwin_epoch","ph":"M","pid":0,"tid":0,"args":{"ns":)";
  static constexpr std::string_view closing = "\n]\n";

  static struct flock one_byte(short type, off_t at) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = at, .l_len = 1, .l_pid = 0};
  }

  [[nodiscard]] bool lock(short type, off_t at) const {
    struct flock range = one_byte(type, at);
    return TEMP_FAILURE_RETRY(::fcntl(file_, F_OFD_SETLKW, &range)) == 0;
  }

  [[nodiscard]] bool write(std::string_view bytes, off_t at) const {
    if (static_cast<std::size_t>(at) + bytes.size() > soft_limit(RLIMIT_FSIZE))
      return errno = EFBIG, false;  // not SIGXFSZ
    for (ssize_t written = 0; !bytes.empty(); at += written, bytes.remove_prefix(static_cast<std::size_t>(written))) {
      written = TEMP_FAILURE_RETRY(::pwrite(file_, bytes.data(), bytes.size(), at));
      if (written <= 0) return false;
    }
    return true;
  }

  bool start(bool resume) {
    struct flock other = one_byte(F_WRLCK, in_use);
    std::array<char, 128> first{};
    if (::fcntl(file_, F_OFD_GETLK, &other) != 0 || ::pread(file_, first.data(), first.size() - 1, 0) < 0) return false;
    if ((resume || other.l_type != F_UNLCK) && std::string_view{first.data()}.starts_with(opening)) {
      epoch_ = std::strtoll(&first[opening.size()], nullptr, 10);
      return true;
    }
    return ::ftruncate(file_, 0) == 0 && write(text({opening, epoch_, "}}", closing}), 0);
  }

  int file_;
  pid_t process_ = ::getpid();
  std::int64_t epoch_ = now();
  std::mutex mutex_;  // a lock on the file does not keep out this process's other threads
  bool broken_ = false;
};

}  // namespace shmwin::detail
