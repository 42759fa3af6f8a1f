#pragma once

#include <stdexcept>
#include <string>

namespace shmwin {

// The types are visible even in a library that hides its symbols, so that another library can catch them.

/// The base of every error that shmwin throws.
class [[gnu::visibility("default")]] error : public std::runtime_error {
 public:
  /// `what()` is `message` after "shmwin: ".
  explicit error(const std::string& message) : std::runtime_error("shmwin: " + message) {}
};

/// A bad rank, root, tag, length or setting. Nothing was changed.
class [[gnu::visibility("default")]] usage_error : public error {
 public:
  using error::error;
};

/// A window or table cannot be made or grown. Every rank of the call gets it, and the old contents are intact.
class [[gnu::visibility("default")]] memory_error : public error {
 public:
  using error::error;
};

/// Ranks entered different collectives, wait for each other, or wait for one that has left. The ranks have failed.
class [[gnu::visibility("default")]] mismatch_error : public error {
 public:
  using error::error;
};

/// A wait outlasted `options::timeout`. The ranks have failed.
class [[gnu::visibility("default")]] timeout_error : public error {
 public:
  using error::error;
};

/// Another rank failed, and so have the ranks. After one from `replicate` for another rank's `fill`, they can go on.
class [[gnu::visibility("default")]] peer_error : public error {
 public:
  using error::error;
};

}  // namespace shmwin
