#pragma once

#include <cstddef>
#include <forward_list>

#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>

namespace shmwin::detail {

/// One rank's buffers for the headers and the short data of collectives between nodes. They last as long as the pool,
/// so one may still belong to the network when its call is abandoned.
class frame_pool {
 public:
  /// Copying so many bytes on both sides costs about as much as a second message.
  static constexpr std::size_t frame_size = std::size_t{8} << 10U;

  [[nodiscard]] std::byte* acquire() {
    if (free_.empty()) return frames_.emplace_front(frame_size).data();
    std::byte* const frame = free_.back();
    free_.reset(free_.size() - 1);
    return frame;
  }

  void release(std::byte* frame) { free_.push_back(frame); }

 private:
  std::forward_list<heap_bytes> frames_;
  small_vector<std::byte*> free_;
};

}  // namespace shmwin::detail
