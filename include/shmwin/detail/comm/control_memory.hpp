#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/memory/pool.hpp>
#include <shmwin/detail/memory/range_lock.hpp>
#include <shmwin/detail/os/pages.hpp>
#include <shmwin/detail/p2p/inbox.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/sync/channel_memory.hpp>

namespace shmwin::detail {

/// The start of a node's first slab: what the ranks that the backend started there need to talk to each other.
class control_memory {
 public:
  struct node_header {
    node_control node;
    pool::shared_state shared;
    std::uint64_t token;  ///< Written before the ranks start.
    std::atomic<std::size_t> departed;
  };

  control_memory(std::size_t members, std::size_t channels) : members_(members), channels_(channels) {}

  [[nodiscard]] std::size_t size() const { return round_up(inboxes_offset() + members_ * sizeof(inbox), page_size()); }

  void lay_out_at(std::byte* start) { start_ = start; }

  [[nodiscard]] node_header& header() const { return *reinterpret_cast<node_header*>(start_); }

  /// These have an entry for each member.
  [[nodiscard]] rank_control* controls() const { return reinterpret_cast<rank_control*>(&header() + 1); }
  [[nodiscard]] std::span<range_lock::shared_state> get_range_locks() const {
    return {reinterpret_cast<range_lock::shared_state*>(controls() + members_), members_};
  }
  [[nodiscard]] inbox* inboxes() const { return reinterpret_cast<inbox*>(start_ + inboxes_offset()); }
  [[nodiscard]] channel_memory* channel(std::size_t number) const {
    return reinterpret_cast<channel_memory*>(start_ + channels_offset()) + number * members_;
  }

  /// Gives the header and one member's parts their pages. False if the system has none.
  [[nodiscard]] bool commit(int member) const {
    const auto back = [](auto& object) {
      const auto attempt = [&] { return populate(pages_around(bytes_of_one(object))); };
      return attempt() || (pool::release_all_kept() && attempt());
    };
    return back(header()) && back(channel(0)[member]) && back(channel(channels_ - 1)[member]) &&
           back(controls()[member]) && back(get_range_locks()[index(member)]) && back(inboxes()[member]);
  }

 private:
  [[nodiscard]] std::size_t channels_offset() const {
    return round_up(sizeof(node_header) + members_ * (sizeof(rank_control) + sizeof(range_lock::shared_state)),
                    page_size());
  }
  [[nodiscard]] std::size_t inboxes_offset() const {
    return channels_offset() + channels_ * members_ * sizeof(channel_memory);
  }

  std::size_t members_;
  std::size_t channels_;
  std::byte* start_ = nullptr;
};

}  // namespace shmwin::detail
