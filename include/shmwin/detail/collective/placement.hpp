#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/comm/group.hpp>

namespace shmwin::detail {

/// A block that is wanted, or that has its address already, and which of its bytes are about to get pages.
struct wish {
  block memory;
  interval backed;
};

/// What the members of a node ask of their pool together.
struct order {
  std::size_t count;                        ///< Of wishes.
  function_ref<wish(std::size_t)> wish_at;  ///< Is called by the leader alone, before any step.
  std::size_t alignment;
  bool is_window;  ///< So its bytes count as used, and it may have the backend make a slab.
};

/// The leader's part in an allocation: it accounts for the bytes, and finds all blocks an address or none.
class placement {
 public:
  /// What keeps the blocks from their addresses: a slab that some members lack, or the want of a new one.
  struct obstacle {
    address start = 0;       ///< Of the former.
    std::size_t needed = 0;  ///< Its size, or the least of a new one. Zero if there is no obstacle.
    std::size_t ample = 0;
    bool is_sparse = false;
  };

  /// Throws usage_error or memory_error.
  placement(group& shared, const order& asked)
      : shared_(shared),
        memory_(shared.memory),
        arena_(shared.addresses),
        wishes_(asked.count),
        alignment_(asked.alignment),
        in_backend_(asked.is_window && !shared.first() && memory_.space.in_shm) {
    for (std::size_t i = 0; i < asked.count; ++i)
      total_ = checked_sum(total_, (wishes_[i] = asked.wish_at(i)).backed.size());
    if (asked.is_window) memory_.charge(total_);
    charged_ = asked.is_window ? total_ : 0;
  }

  /// Writes the new blocks to `blocks`, with their pages if they are small. Throws memory_error.
  [[nodiscard]] obstacle try_to_place(std::span<block> blocks, bool is_generous) {
    const std::scoped_lock guard{arena_};
    arena_.collect_returned();
    if (shared_.first()) memory_.note_partial_allocation();
    std::size_t room = 0;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = wishes_[i].memory.at == 0 ? wishes_[i].memory : block{};
      if (!is_generous || blocks[i].is != block::kind::growing) continue;
      if (room == 0) room = arena_.room_to_grow(shared_.members.size());
      blocks[i].bytes = std::max(blocks[i].bytes, room);
    }
    occupied_ = 0;
    try {
      const obstacle found = place(blocks);
      found.needed != 0 ? take_back(blocks) : occupy(blocks);
      return found;
    } catch (const memory_error&) {
      take_back(blocks);
      throw;
    }
  }

  /// For an allocation that has failed, once the members have released what they committed.
  void undo(std::span<block> blocks) {
    const std::scoped_lock guard{arena_};
    take_back(blocks);
    memory_.accounting().refund(charged_);
  }

 private:
  [[nodiscard]] bool needs_backend(const block& b) const { return in_backend_ && b.is < block::kind::sparse; }

  obstacle place(std::span<block> blocks) {
    for (block& b : blocks) {
      if (!arena_.place(b, alignment_, in_backend_)) return want_of_slab(blocks, !needs_backend(b));
      const slab* const home = b.at != 0 ? memory_.space.slabs.around(b.at) : nullptr;
      if (home != nullptr && node_space::is_sparse(b.at) && !shared_.windows().has(*home))
        return {home->start, home->bytes};
    }
    return {};
  }

  /// No addresses are reserved for what could never have its pages.
  [[nodiscard, gnu::cold]] obstacle want_of_slab(std::span<const block> blocks, bool is_sparse) const {
    memory_.require_room(total_, std::min(total_, memory_.kept_bytes()));
    std::size_t needed = 0;
    for (const block& b : blocks) {
      if (b.bytes == 0 || needs_backend(b) == is_sparse) continue;
      needed += b.is_paged() ? std::min(b.bytes, largest_slab) + b.leeway() : 2 * run_size();
    }
    return {0, needed, arena_.next_slab_size(is_sparse), is_sparse};
  }

  void occupy(std::span<const block> blocks) {
    std::size_t reused = 0;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const address at = blocks[i].at != 0 ? blocks[i].at : wishes_[i].memory.at;
      const interval backed = wishes_[i].backed;
      if (!backed.empty()) reused += memory_.kept_bytes_in({at + backed.begin, at + backed.end});
    }
    memory_.require_room(total_, reused);
    for (; occupied_ < blocks.size(); ++occupied_) memory_.occupy(blocks[occupied_]);
  }

  void take_back(std::span<block> blocks) {
    for (const block& b : blocks.first(std::exchange(occupied_, 0))) memory_.vacate(b);
    for (block& b : blocks) arena_.take_back(std::exchange(b, {}));
  }

  group& shared_;
  const pool& memory_;
  arena& arena_;
  small_vector<wish> wishes_;
  const std::size_t alignment_;
  const bool in_backend_;
  std::size_t total_ = 0;
  std::size_t charged_ = 0;
  std::size_t occupied_ = 0;  // how many of the blocks have their pages, if they are small
};

}  // namespace shmwin::detail
