#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <shmwin/detail/algorithm/select_reduction.hpp>
#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/collective/allocation.hpp>
#include <shmwin/detail/comm/comm_handle.hpp>
#include <shmwin/detail/host/blocking_section.hpp>

namespace shmwin::detail {

/// Every rank's `mine`, which have one length, back to back.
template <class T>
small_vector<T> gather_from_all(const comm_state& comm, std::span<const T> mine) {
  small_vector<T> all(index(comm.size()) * mine.size());
  const transfer plan{parts::same(bytes_of(mine)),
                      parts::back_to_back(bytes_of(std::span{all}).data(), mine.size_bytes())};
  comm.wait(start(comm, plan));
  return all;
}

template <class T>
small_vector<T> gather_one_each(const comm_state& comm, const T& mine) {
  return gather_from_all<T>(comm, {&mine, 1});
}

/// For a call on `comm` that all its ranks have entered. One rank of each process passes the backend's `lock`.
[[nodiscard]] inline blocking_section enter_blocking_section(const comm_state& comm, recursive_spin_lock* lock) {
  const auto holds_on_all = [&](bool condition) {
    int flag = condition ? 1 : 0;
    std::byte* const value = bytes_of_one(flag).data();
    if (comm.ranks.process_count() > 1)
      comm.wait(start(comm, reduction{value, value, 1, builtin_combiner<int, op::min_t>}));
    return flag != 0;
  };
  return {lock, comm.owner.shared->home->key, holds_on_all};
}

/// One rank's end of a new group.
inline comm_ptr join(const std::shared_ptr<group>& shared, int rank, channel_leases channels) {
  comm_ptr made = make_comm(shared, rank, std::move(channels));
  if (const comm_state& comm = state_of(made.get()); comm.spans_nodes()) cluster_of(comm).attach(comm);
  return made;
}

/// The stages of `split`. The new communicators take their channels from the pool, by steps of their parent's node.
class splitting {
 public:
  splitting(const comm_state& comm, int color, int key)
      : comm_(comm),
        parent_(comm.owner.shared),
        x_(comm.owner.node),
        // The parent's is hashed first, since two small numbers could cancel and give two communicators one context.
        context_(mix(mix(0, comm.context), comm.on_node ? ++comm.owner.node_splits : ++comm.owner.world_splits)) {
    small_vector<std::uint64_t> destroyed;
    if (speaks_for_process(x_)) destroyed = parent_->home->claim_destroyed();
    const small_vector<choice> choices = gather_one_each(comm, choice{color, key, static_cast<int>(destroyed.size())});
    section_.emplace(enter_blocking_section(comm, speaks_for_process(x_) ? parent_->home->blocking_lock : nullptr));
    free_together(destroyed, index(std::ranges::max(choices, {}, &choice::destroyed).destroyed));
    if (color < 0) return;
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (choices[index(rank)].color == color) chosen_.push_back(rank);
    }
    std::ranges::sort(chosen_, {}, [&](int rank) { return std::pair{choices[index(rank)].key, rank}; });
  }

  /// Null for a negative colour.
  comm_ptr join_part() {
    std::optional<fault> problem;
    try {
      for (std::size_t i = 0; i < group::channel_count(comm_.spans_nodes()); ++i) allocate_channel(i);
    } catch (const agreed_fault& here) {
      problem = here.why;
    }
    // In each process the first of the chosen ranks makes their group, and the others take it from that one.
    const int* const maker =
        std::ranges::find(chosen_, comm_.ranks.process(), [&](int r) { return comm_.ranks[r].process; });
    std::shared_ptr<group> made;
    try {
      if (maker != chosen_.end() && *maker == comm_.rank) made = make_group(!problem);
    } catch (const memory_error&) {
      problem = fault::current();
    }
    if (!chosen_.empty()) comm_.owner.mail.open(context_);
    try {
      comm_.wait(agree(comm_, problem ? &*problem : nullptr));
    } catch (const agreed_fault&) {
      comm_.owner.mail.close(context_, false);
      throw;
    }
    const std::shared_ptr<group> mine = take_group(made, maker != chosen_.end() ? *maker : comm_.rank);
    if (!mine) return {};
    const auto rank = static_cast<int>(std::ranges::find(chosen_, comm_.rank) - chosen_.begin());
    comm_ptr part = join(mine, rank, std::move(leases_));
    state_of(part.get()).owner.watcher = comm_.owner.watcher;
    return part;
  }

 private:
  struct choice {
    int color, key;
    int destroyed;  ///< How many hosts its process has claimed.
  };

  /// A rank's place among the chosen ranks of its node.
  struct seat {
    int first = 0;  ///< The parent's member that leads them.
    int member = 0;
    int members = 0;
  };

  template <class Step>
  auto in_backend(Step step) const {
    return parent_->home->or_abort(parent_->ranks.process_count() > 1, step);
  }

  /// Frees the backend's objects of communicators that are gone, so that a program can split for ever.
  void free_together(small_vector<std::uint64_t> own, std::size_t most) const {
    if (most == 0) return;
    const std::size_t count = own.size();
    while (own.size() < most) own.push_back(0);
    small_vector<std::uint64_t> all = gather_from_all<std::uint64_t>(comm_, own);
    if (count != 0) in_backend([&] { parent_->home->free_claimed({own.data(), count}, all); });
  }

  /// It has no members if the part needs no such channel.
  [[nodiscard]] seat own_seat(std::size_t channel) const {
    seat mine;
    for (const int rank : chosen_) {
      if (!comm_.is_near(rank)) continue;
      if (mine.members == 0) mine.first = comm_.ranks[rank].member;
      if (rank == comm_.rank) mine.member = mine.members;
      ++mine.members;
    }
    return channel < group::channel_count(index(mine.members) != chosen_.size()) ? mine : seat{};
  }

  /// Each member that leads a part has two wishes: for its channel, and for the record of that.
  void allocate_channel(std::size_t channel) {
    const seat mine = own_seat(channel);
    x_.show(mine);
    const auto wish_at = [&](std::size_t i) {
      const auto theirs = x_.from<seat>(static_cast<int>(i / 2));
      if (theirs.members == 0 || theirs.member != 0) return wish{};
      if (i % 2 == 1) return wish{window_record::block_for(index(theirs.members)), {}};
      const std::size_t bytes = index(theirs.members) * sizeof(channel_memory);
      return wish{block::of(bytes, block::kind::sparse), {0, bytes}};
    };
    allocation blocks{x_, {2 * comm_.members.size(), wish_at, alignof(channel_memory), false}};
    if (mine.members == 0) return blocks.commit({}, {}, true), x_.barrier();

    const std::size_t data = 2 * index(mine.first);
    const interval own{index(mine.member) * sizeof(channel_memory), index(mine.member + 1) * sizeof(channel_memory)};
    window_record& record =
        blocks.commit_first({data, own, data + 1, mine.member, mine.members, mine.member == 0}, true);
    channels_[channel] = reinterpret_cast<channel_memory*>(parent_->memory.resolve(blocks[data].at));
    channels_[channel][mine.member].clear();
    x_.barrier();
    leases_[channel] = {group::first_of(parent_), record};
  }

  /// Null unless this node `has_channels`. Even then the other processes need this one in the backend.
  [[nodiscard]] std::shared_ptr<group> make_group(bool has_channels) const {
    return in_backend([&] {
      small_vector<int> ranks = chosen_;
      for (int& rank : ranks) rank = comm_.on_node ? parent_->members[index(rank)] : rank;
      std::shared_ptr<host> backend = parent_->home->subset(ranks, context_);
      return has_channels ? std::make_shared<group>(std::move(backend), parent_, context_, channels_) : nullptr;
    });
  }

  std::shared_ptr<group> take_group(const std::shared_ptr<group>& made, int maker) {
    if (!parent_->node_ranks.has_threads()) return made;
    x_.show(&made);
    std::shared_ptr<group> mine;
    {
      const pin pinned{comm_.self()};
      mine = *x_.from<const std::shared_ptr<group>*>(comm_.ranks[maker].member);
    }
    x_.barrier();
    return mine;
  }

  const comm_state& comm_;
  const std::shared_ptr<group>& parent_;
  node_call x_;
  const std::uint64_t context_;
  std::optional<blocking_section> section_;
  small_vector<int> chosen_;  // the ranks that passed the caller's colour, in their new order
  group::channel_list channels_{};
  channel_leases leases_;
};

}  // namespace shmwin::detail
