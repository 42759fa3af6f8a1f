#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <span>
#include <utility>

#include <shmwin/detail/algorithm/count_checksum.hpp>
#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/collective/plans.hpp>

namespace shmwin::detail {

inline std::size_t total_of(std::span<const std::size_t> lengths) {
  std::size_t total = 0;
  for (const std::size_t length : lengths) total += length;
  return total;
}

/// Fills `table` with stretches of these lengths, back to back from `at`.
inline void cut(std::byte* at, std::span<const std::size_t> lengths, small_vector<byte_span>& table) {
  table.reset(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); at += lengths[i++]) table[i] = {at, lengths[i]};
}

/// The parts that are not empty, in the order of their addresses.
inline small_vector<interval> in_address_order(std::span<const byte_span> parts) {
  small_vector<interval> sorted;
  for (const byte_span part : parts) {
    if (!part.empty()) sorted.push_back(addresses_of(part));
  }
  std::ranges::sort(sorted, {}, &interval::begin);
  return sorted;
}

/// What one rank sends in a `v` call, and where what it receives goes.
class ragged_parts {
 public:
  /// Checks what can be checked before the lengths are known, and completes the signature. `a` must outlive this.
  ragged_parts(const comm_state& comm, call& c, const ragged_args& a)
      : comm(comm), args(a), nonblocking(c.nonblocking), in_(a.in_blocks), whole_in_(a.in_bytes()) {
    sign(comm, c, a);
    static_cast<pattern&>(plan) = pattern_of(c);
    plan.ragged = true;
    if (in_.empty() && c.kind == operation::alltoallv) {
      sort_parcels();
    } else if (c.kind == operation::scatter && comm.rank == c.root) {
      cut_input(small_vector<std::size_t>(index(comm.size()), block_length(comm, a.in.count) * a.element->size));
    }
    plan.in = in_.empty() ? parts::same(whole_in_) : parts::listed(in_.data());
    if (!a.out_blocks.empty()) require_disjoint_blocks();
    for (const byte_span part : inputs()) overlaps_ = overlaps_ || overlap(part, a.out_bytes());

    const byte_span whole_out = a.resize ? byte_span{} : a.out_bytes();
    const std::span<const byte_span> room = a.out_blocks.empty() ? std::span{&whole_out, 1} : a.out_blocks;
    if (!comm.owner.buffers.are_private(inputs(), room))
      c.in_windows = comm.owner.buffers.footprint_of(inputs(), room, {.is_output = c.kind == operation::allgatherv},
                                                     c.nonblocking);
  }

  ragged_parts(const ragged_parts&) = delete;
  ragged_parts& operator=(const ragged_parts&) = delete;

  static pattern pattern_of(const call& c) {
    if (only_root_sends(c.kind)) return {c.root, everyone, true};
    return {everyone, c.root, c.kind == operation::alltoallv};
  }

  /// Whether this is the root of a `scatterv` without blocks, which must ask for the lengths of the outputs.
  [[nodiscard]] bool lacks_lengths() const { return plan.from == comm.rank && in_.empty(); }

  /// Gives that root its blocks.
  void cut_input(std::span<const std::size_t> lengths) {
    if (total_of(lengths) != whole_in_.size()) {
      raise<usage_error>({"the input has ", args.in.count, " elements, but the outputs have ",
                          elements(total_of(lengths)), " in all"});
    }
    cut(whole_in_.data(), lengths, in_table_);
    in_ = in_table_;
    plan.in = parts::listed(in_.data());
  }

  /// Calls `visit(receiver, part)`, in the order of ranks. Those that get no parcel may be left out.
  void for_each_sent(auto visit) const {
    for (std::size_t i = 0; i < receivers_.size(); ++i) visit(receivers_[i], in_[i]);
    for (int rank = 0; receivers_.empty() && rank < comm.size(); ++rank) visit(rank, plan.in[rank]);
  }

  /// Whether `check` and `place` need a length for every rank. If not, those that send nothing may be left out.
  [[nodiscard]] bool needs_every_length() const {
    return !args.out_blocks.empty() || args.resizes_by_rank || overlaps_;
  }

  /// This rank's word of the count checksum. With a root there is none: an output that does not fit fails the ranks.
  [[nodiscard]] std::uint64_t checksum() const {
    using output = count_checksum::output;
    if (!plan.all_exchange()) return 0;
    const bool has_blocks = !args.out_blocks.empty();
    if (overlaps_ && (plan.personal || !has_blocks || whole_in_.data() != args.out_blocks[index(comm.rank)].data()))
      return count_checksum::doubt(comm);
    const auto sent = [this](auto add) { for_each_sent(add); };
    if (has_blocks) return count_checksum::word_of(comm, output::of_blocks, sent, args.out_blocks);
    const byte_span whole = args.out_bytes();
    return count_checksum::word_of(comm, args.resize ? output::resizable : output::of_total_length, sent, {&whole, 1});
  }

  /// Throws usage_error unless the output can take so many bytes from each sender. It changes nothing.
  void check(std::span<const std::size_t> lengths) const {
    for (std::size_t rank = 0; rank < args.out_blocks.size(); ++rank) {
      if (lengths[rank] == args.out_blocks[rank].size()) continue;
      raise<usage_error>({"rank ", rank, " sends ", elements(lengths[rank]), " elements, but the count for it is ",
                          elements(args.out_blocks[rank].size())});
    }
    if (args.out_blocks.empty() && !args.resize && total_of(lengths) != args.out_bytes().size())
      require_length(args.out.count, elements(total_of(lengths)));
    if (overlaps_) [[unlikely]]
      check_overlap(lengths);
  }

  /// Completes the plan of a rank that receives, once `check` has passed.
  void place(std::span<const std::size_t> lengths) {
    if (!args.out_blocks.empty()) {
      plan.out = parts::listed(args.out_blocks.data());
      return;
    }
    cut(args.resize ? args.resize(lengths) : args.out.data, lengths, out_table_);
    plan.out = plan.from == everyone ? parts::listed(out_table_.data()) : parts::same(out_table_[0]);
  }

  const comm_state& comm;
  const ragged_args& args;
  const bool nonblocking;
  transfer plan;
  bool done = false;  ///< A `speculative_transfer` has worked.

 private:
  [[nodiscard]] std::size_t elements(std::size_t bytes) const { return bytes / args.element->size; }
  [[nodiscard]] std::span<const byte_span> inputs() const { return in_.empty() ? std::span{&whole_in_, 1} : in_; }

  /// Several parcels for one rank are joined, in the order given. Only on one node does every rank get an entry.
  [[gnu::noinline]] void sort_parcels() {
    small_vector<std::uint64_t> order;
    for (const raw_parcel& p : args.parcels) {
      comm.ranks.require(p.rank, "the parcel's rank");
      order.push_back(index(p.rank) << 32U | order.size());
    }
    if (!std::ranges::is_sorted(order)) std::ranges::sort(order);
    const auto parcel = [&](std::size_t i) { return args.parcels[order[i] & UINT32_MAX]; };
    if (!comm.spans_nodes()) in_table_ = {index(comm.size()), {}};
    const auto add = [&](int rank, byte_span part) {
      if (!comm.spans_nodes()) return void(in_table_[index(rank)] = part);
      receivers_.push_back(rank);
      in_table_.push_back(part);
    };
    if (order.empty()) add(comm.rank, {});
    for (std::size_t first = 0, last = 0; first < order.size(); first = last) {
      auto [rank, part] = parcel(first);
      std::size_t total = 0;
      for (; last < order.size() && parcel(last).rank == rank; ++last) total += parcel(last).bytes.size();
      if (total != part.size()) {
        std::byte* at = (part = {joined_.emplace_front(total).data(), total}).data();
        for (std::size_t i = first; i < last; at += parcel(i++).bytes.size())
          copy_bytes(at, parcel(i).bytes.data(), parcel(i).bytes.size());
      }
      add(rank, part);
    }
    in_ = in_table_;
  }

  void require_disjoint_blocks() const {
    bool ascend = true;
    for (const std::byte* end = nullptr; const byte_span part : args.out_blocks) {
      if (!part.empty()) ascend = std::exchange(end, part.data() + part.size()) <= part.data() && ascend;
    }
    if (ascend) return;
    const small_vector<interval> sorted = in_address_order(args.out_blocks);
    for (std::size_t i = 1; i < sorted.size(); ++i) {
      if (sorted[i].begin < sorted[i - 1].end) raise<usage_error>({"blocks of the output overlap"});
    }
  }

  /// Except in an `alltoallv`, the rank's part for itself may lie where it is to go.
  [[gnu::noinline]] void check_overlap(std::span<const std::size_t> lengths) const {
    const auto refuse = [] { raise<usage_error>({"the input and the output overlap"}); };
    if (args.resize && total_of(lengths) != args.out_bytes().size()) refuse();
    small_vector<byte_span> table;
    cut(args.out.data, lengths, table);
    const std::span<const byte_span> out = args.out_blocks.empty() ? table : args.out_blocks;
    const small_vector<interval> sorted = in_address_order(out);
    const std::byte* const own_place = out[plan.from == everyone ? index(comm.rank) : 0].data();
    for (int receiver = 0; const byte_span part : inputs()) {
      const bool is_own = !plan.personal || (receiver++ == comm.rank && plan.from != everyone);
      const interval at = addresses_of(part);
      const interval* const next = std::ranges::partition_point(sorted, [&](interval i) { return i.end <= at.begin; });
      const bool is_in_place = is_own && part.data() == own_place;
      if (next != sorted.end() && !(*next & at).empty() && !is_in_place) refuse();
    }
  }

  std::span<const byte_span> in_;  // a part for each rank or each of `receivers_`, or empty if all get `whole_in_`
  small_vector<int> receivers_;
  byte_span whole_in_;
  bool overlaps_ = false;  // some input lies within the span of the output
  small_vector<byte_span> in_table_;
  small_vector<byte_span> out_table_;
  std::forward_list<heap_bytes> joined_;  // with a vector, a request would be too large for malloc's cache
};

}  // namespace shmwin::detail
