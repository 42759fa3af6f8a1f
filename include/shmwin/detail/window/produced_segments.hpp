#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>

#include <shmwin/detail/window/appendable_segments.hpp>

namespace shmwin::detail {

/// A table whose length nobody knows beforehand. It is a stable window in which one rank, the root, has addresses for
/// all the memory that there is. Once that has written the table, the rest go back.
class produced_segments final : public appendable_segments {
 public:
  /// Collective over the root's node.
  static std::unique_ptr<produced_segments> make(const comm_state& comm, const element_kind& element, int root,
                                                 call_site site) {
    // Each try halves the addresses. The members' limits may differ, so they count tries and not bytes.
    constexpr unsigned most_tries = 16;
    const std::size_t room = comm.rank == root ? std::min(physical_memory(), soft_limit(RLIMIT_AS) / 2) : 0;
    for (unsigned tries = 0;; ++tries) {
      try {
        return std::make_unique<produced_segments>(comm, element, root, room >> tries, site);
      } catch (const memory_error&) {
        if (tries == most_tries) throw;
      }
    }
  }

  produced_segments(const comm_state& comm, const element_kind& element, int root, std::size_t room, call_site site)
      : appendable_segments(comm, element, 0, {&policy, nullptr, nullptr, room / element.size}, nullptr, site),
        root_(member_of(root)) {}

  /// For the root. Returns the table's pages so far, which hold at least `count` elements. Throws memory_error.
  [[nodiscard]] byte_span make_room_for(std::size_t count) const {
    if (count > capacity()) {
      const std::size_t asked = checked_product(count, element_.size);
      memory().require_room(asked - record_of(me_).committed, 0);
      cannot_map(asked, memory().space.in_shm);
    }
    commit_for_push(record_of(me_), count);
    return {own().data, record_of(me_).committed};
  }

  /// Collective over the node. Only the root's `count` matters.
  void seal(std::size_t count, call_site site) {
    if (me_ == root_) end_of(me_) = count;
    collective(operation::replicate, site, [&](node_call& x) {
      shrink(x);
      x.barrier();
      const segment all = table_[index(root_)];
      table_[0].data = all.data;
      size_ = all.size;
      index_as_own(all.data, bytes(all.size));  // nobody writes a table
      const std::scoped_lock guard{x.shared.addresses};
      if (me_ == 0) x.shared.addresses.trim(record_of(root_).memory, bytes(all.size));
    });
  }

 private:
  static constexpr label policy{"a table"};

  const int root_;
};

}  // namespace shmwin::detail
