#pragma once

#include <array>
#include <memory>
#include <utility>

#include <shmwin/detail/comm/group.hpp>

namespace shmwin::detail {

/// One rank's hold on blocks that the members of a node have allocated together. The last to end frees them.
class lease {
 public:
  lease() = default;
  /// `first` is the group that the backend started.
  lease(std::shared_ptr<group> first, window_record& record) : first_(std::move(first)), record_(&record) {}

  lease(lease&&) noexcept = default;
  lease& operator=(lease&& other) noexcept {
    std::swap(first_, other.first_);
    std::swap(record_, other.record_);
    return *this;
  }

  ~lease() {
    if (first_ && !first_->is_in_forked_child()) first_->memory.let_go(*record_);
  }

  explicit operator bool() const { return first_ != nullptr; }
  [[nodiscard]] window_record& record() const { return *record_; }
  [[nodiscard]] const pool& memory() const { return first_->memory; }

 private:
  std::shared_ptr<group> first_;
  window_record* record_ = nullptr;
};

using channel_leases = std::array<lease, 2>;

}  // namespace shmwin::detail
