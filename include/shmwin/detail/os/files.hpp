#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <shmwin/detail/base/function_ref.hpp>

// Open files, and the reading of those under /proc and /sys.
namespace shmwin::detail {

/// Owns a file descriptor, unless that is negative.
class open_file {
 public:
  explicit open_file(int descriptor = -1) : descriptor_(descriptor) {}
  open_file(open_file&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  open_file& operator=(open_file&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~open_file() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

/// The start of a file, which for those read here is all of it. Empty if there is no such file.
[[gnu::cold]] inline std::string read_file(const char* path) {
  std::array<char, 8192> contents{};
  std::FILE* file = std::fopen(path, "re");
  if (file == nullptr) return {};
  const std::size_t length = std::fread(contents.data(), 1, contents.size(), file);
  std::fclose(file);
  return {contents.data(), length};
}

/// For a file of any length. `visit` must not throw.
[[gnu::cold]] inline void for_each_line(const char* path, function_ref<void(const char*)> visit) {
  std::FILE* file = std::fopen(path, "re");
  if (file == nullptr) return;
  char* line = nullptr;
  for (std::size_t room = 0; ::getline(&line, &room, file) > 0;) visit(line);
  std::free(line);
  std::fclose(file);
}

/// The number that follows `key`. A cgroup writes "max" or -1 for no limit, and those give nothing.
[[gnu::cold]] inline std::optional<std::size_t> number_after(const std::string& contents, std::string_view key = "") {
  std::size_t at = contents.find(key);
  if (at != std::string::npos) at = contents.find_first_not_of(" \t", at + key.size());
  if (at == std::string::npos || contents[at] < '0' || contents[at] > '9') return {};
  return std::strtoull(&contents[at], nullptr, 10);
}

}  // namespace shmwin::detail
