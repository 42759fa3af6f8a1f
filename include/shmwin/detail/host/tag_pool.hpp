#pragma once

#include <map>
#include <mutex>
#include <optional>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/spin_lock.hpp>

namespace shmwin::detail {

/// Hands out the numbers below `capacity`, separately for each peer process. Any thread may use it.
class tag_pool {
 public:
  explicit tag_pool(int tag_count) : capacity(tag_count) {}

  /// Returns nothing if all tags for `process` are in use.
  [[nodiscard]] std::optional<int> acquire(int process) {
    const std::scoped_lock guard{lock_};
    peer& tags = peers_[process];
    if (tags.free_count != 0) return tags.free[--tags.free_count];
    if (tags.free.size() == static_cast<std::size_t>(capacity)) return {};
    tags.free.push_back(0);  // so that `release` allocates nothing
    return static_cast<int>(tags.free.size() - 1);
  }

  void release(int process, int tag) noexcept {
    const std::scoped_lock guard{lock_};
    peer& tags = peers_.find(process)->second;
    tags.free[tags.free_count++] = tag;
  }

  const int capacity;

 private:
  struct peer {
    small_vector<int> free;  // as long as the number of tags that have ever been in use at once
    std::size_t free_count = 0;
  };

  spin_lock lock_;
  std::map<int, peer> peers_;
};

}  // namespace shmwin::detail
