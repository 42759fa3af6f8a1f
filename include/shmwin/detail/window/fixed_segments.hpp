#pragma once

#include <cstddef>

#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/window/segments.hpp>

namespace shmwin::detail {

/// Segments that lie back to back in one block, which is recorded as the first member's.
class fixed_segments final : public segments {
 public:
  fixed_segments(const comm_state& comm, const element_kind& element, std::size_t count, initialiser initialise,
                 call_site site, operation kind = operation::make_window)
      : segments(comm, element) {
    static constexpr label policy{"fixed"};
    make(kind, policy, site, [&](node_call& x) {
      const small_vector<std::size_t> counts = collect(x, count);
      room_ = x.alike([&] { return total_of(counts); });
      std::size_t before = 0;
      for (int member = 0; member < me_; ++member) before += counts[index(member)];
      const auto all = [&](std::size_t /*wish*/) {
        return wish{block::of(bytes(room_), block::kind::whole), {0, bytes(room_)}};
      };
      allocation blocks = allocate_first(x, 1, all);
      window_record& record = start_record(blocks, 0, {bytes(before), bytes(before + count)}, blocks[0].is_paged());
      table_[0].data = memory().resolve(blocks[0].at);
      divide(counts);
      kind == operation::replicate ? index_as_own(data(), bytes(room_))
                                   : index_as_own(own().data, bytes(count));  // nobody writes a table
      if (initialise != nullptr) initialise(own().data, count);
      publish(x, record);
    });
  }

  void sync(call_site site) {
    const observed scope{comm_, operation::sync, site};
    collective(operation::sync, site, [](node_call& x) { x.barrier(); });
  }

  void repartition(std::size_t count, call_site site) {
    const observed scope{comm_, operation::repartition, site, {.bytes = bytes(count)}};
    collective(operation::repartition, site, [&](node_call& x) {
      const small_vector<std::size_t> counts = collect(x, count);
      x.alike([&] {
        const std::size_t total = total_of(counts);
        if (total > room_)
          raise<usage_error>({"repartition to ", total, " elements in all, but the window was made with ", room_});
      });
      divide(counts);
      index_as_own(own().data, bytes(count));
    });
  }

  std::uint64_t node_array_number = 0;  ///< From 1 if `make_node_array` has made it, and the same on all nodes.

 private:
  [[nodiscard]] std::size_t total_of(const small_vector<std::size_t>& counts) const {
    std::size_t total = 0;
    for (const std::size_t count : counts) total = checked_sum(total, count);
    checked_product(total, element_.size);
    return total;
  }

  void divide(const small_vector<std::size_t>& counts) {
    size_ = 0;
    for (std::size_t i = 0; i < table_.size(); ++i) {
      table_[i].data = data() + bytes(size_);
      size_ += table_[i].size = counts[i];
    }
  }

  std::size_t room_ = 0;
};

}  // namespace shmwin::detail
