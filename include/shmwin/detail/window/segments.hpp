#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include <shmwin/detail/collective/allocation.hpp>
#include <shmwin/detail/comm/observed.hpp>
#include <shmwin/detail/erased/element.hpp>
#include <shmwin/detail/erased/segment_table.hpp>

namespace shmwin::detail {

/// One rank's share in a window: the table of segments, and what all kinds of window do with it.
class segments : public segment_table {
 public:
  /// Throws usage_error unless `rank` is on this node.
  [[nodiscard]] int member_of(int rank) const {
    if (const segment* found = find_quickly(rank)) [[likely]]
      return static_cast<int>(found - table_.data());
    if (!ranks_.contains(rank) || ranks_[rank].node != node_) not_here(rank);
    return ranks_[rank].member;
  }
  [[nodiscard]] const segment& of(int rank) const { return table_[index(member_of(rank))]; }

  [[nodiscard]] const comm_state& communicator() const { return comm_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }

 protected:
  segments(const comm_state& comm, const element_kind& element)
      : segment_table(comm.members, comm.ranks[comm.rank].member, comm.ranks.in_blocks()),
        end_(comm.owner.shared_from_this()),
        comm_(comm),
        ranks_(comm.ranks),
        node_(comm.ranks[comm.rank].node),
        element_(element) {}

  ~segments() override {
    comm_.self().rank->windows.remove_own(indexed_);
    if (!lease_) return;
    const observed scope{comm_, operation::destroy_window, made_at_, {.bytes = bytes(own().size)}};
    if (comm_.self().progress->busy()) linger();
  }

  [[nodiscard]] pool& memory() const { return end_->shared->memory; }
  [[nodiscard]] std::size_t bytes(std::size_t elements) const { return elements * element_.size; }
  [[nodiscard]] segment_record& record_of(int member) const { return records_[member]; }
  [[nodiscard]] int member_count() const { return static_cast<int>(table_.size()); }

  /// Runs `body(node_call&)` as a collective call on this window.
  template <class Body>
  void collective(operation kind, call_site site, Body&& body) {
    call c = comm_.call_of(kind, site);
    c.window = number_;
    node_call::run(comm_, c, body);
  }

  /// The same for the call that makes it. `policy` names the growth policy.
  template <class Body>
  void make(operation kind, const label& policy, call_site site, Body&& body) {
    require_between_calls();
    call c = comm_.call_of(kind, site);
    c.element = element_.name;
    c.reduction = &policy;
    made_at_ = site;
    number_ = ++end_->windows_made;
    node_call::run(comm_, c, body);
  }

  /// One step, after which all members have all counts. Throws usage_error on all if one has too many bytes.
  small_vector<std::size_t> collect(node_call& x, std::size_t count) const {
    x.confer<std::size_t>([&] { return checked_product(count, element_.size), count; });
    small_vector<std::size_t> all(table_.size());
    for (int member = 0; member < member_count(); ++member) all[index(member)] = x.from<std::size_t>(member);
    return all;
  }

  /// Places the blocks of `count` wishes, and after them the window's record.
  allocation allocate_first(node_call& x, std::size_t count, function_ref<wish(std::size_t)> wish_at) const {
    const auto or_record = [&](std::size_t i) {
      return i < count ? wish_at(i) : wish{window_record::block_for(table_.size()), {}};
    };
    return {x, {count + 1, or_record, element_.alignment, true}};
  }

  /// Commits the caller's `share` of a block, and starts the record, which is the last of `blocks`.
  window_record& start_record(allocation& blocks, std::size_t holder, interval share, bool any_is_paged) {
    window_record& record = blocks.commit_first(
        {holder, share, blocks.size() - 1, me_, member_count(), holder == index(me_)}, any_is_paged);
    records_ = reinterpret_cast<segment_record*>(&record + 1);
    return record;
  }

  /// The last step of making a window.
  void publish(node_call& x, window_record& record) {
    x.barrier();
    lease_ = {group::first_of(end_->shared), record};
  }

  /// Records the rank's own segment for the overlap check, whenever that segment changes.
  void index_as_own(std::byte* start, std::size_t length) {
    const interval now = addresses_of({start, length});
    end_->index_slabs();
    if (now == indexed_) return;
    comm_.self().rank->windows.remove_own(std::exchange(indexed_, {}));
    comm_.self().rank->windows.add_own(now);
    indexed_ = now;
  }

  const std::shared_ptr<endpoint> end_;
  const comm_state& comm_;
  const layout& ranks_;
  const int node_;

  const element_kind& element_;

 private:
  void linger() noexcept {
    std::shared_ptr<const lingering_window> left;
    try {
      left = std::make_shared<remains>(std::move(lease_));
      request_state::retain_for(comm_.self(), left, [&](const request_state& op) { return op.may_use(*left); });
    } catch (const std::bad_alloc&) {  // once the ranks have failed, no request touches its buffers
      if (!comm_.self().closed) comm_.self().fail(fault::current());
    }
  }

  /// What is left of the window for requests whose buffers may lie in it.
  struct remains final : lingering_window {
    explicit remains(lease last) : held(std::move(last)) {}

    [[nodiscard]] bool contains(const void* data) const override {
      bool found = false;
      for (const segment_record& s : held.record().segments()) {
        const byte_span all{held.memory().resolve(s.memory.at), s.memory.bytes};
        found = found || reinterpret_cast<std::uintptr_t>(data) - addresses_of(all).begin < all.size();
      }
      return found;
    }

    lease held;
  };

  [[noreturn, gnu::cold, gnu::noinline]] void not_here(int rank) const {
    ranks_.require(rank);
    raise<usage_error>({"rank ", rank, " is on node ", ranks_[rank].node, ", and this window is on node ", node_,
                        "; ranks() lists those that have a segment here"});
  }

  lease lease_;
  segment_record* records_ = nullptr;
  std::uint64_t number_ = 0;
  interval indexed_;
  call_site made_at_;
};

}  // namespace shmwin::detail
