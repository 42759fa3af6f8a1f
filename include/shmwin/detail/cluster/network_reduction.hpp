#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <shmwin/detail/algorithm/select_reduction.hpp>
#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/cluster/allgather.hpp>
#include <shmwin/detail/cluster/split_reduction.hpp>

namespace shmwin::detail {

/// A reduction that spans nodes. Each node combines its ranks, the leaders combine those totals, and each node spreads
/// what it gets. Where that would change the order of the operands, every rank acts as a node of its own. The network
/// only carries operands, since MPI's order of combining changes with the length.
class network_reduction {
 public:
  static task run(const comm_state& comm, reduction plan) {
    network_reduction self{comm, plan};
    const interval all{0, plan.scatters() ? plan.count / index(comm.size()) : plan.count};
    const std::size_t length = even_piece(all.end, self.longest_piece(), 1);
    std::size_t at = 0;
    do {
      co_await self.reduce(all.part(at, length));
    } while ((at += length) < all.end);
  }

 private:
  network_reduction(const comm_state& comm, const reduction& plan)
      : comm_(comm),
        node_(comm.owner.node_part),
        plan_(plan),
        op_(plan.op),
        among_(comm.ranks.in_blocks() || (op_.commutes && !plan.scans()) ? participants::leaders(comm)
                                                                         : participants::all(comm)),
        is_alone_(!among_.are_leaders() || node_.size() == 1),
        leads_(is_alone_ || node_.rank == 0) {}

  /// In elements.
  [[nodiscard]] std::size_t longest_piece() const {
    const std::size_t bytes = longest_piece_among(among_);
    return std::max<std::size_t>(
        (plan_.scatters() ? std::max<std::size_t>(bytes / index(comm_.size()), 1024) : bytes) / op_.size, 1);
  }

  [[nodiscard]] heap_bytes room_for(std::size_t count, bool is_needed = true) const {
    return is_needed ? heap_bytes{count * op_.size, op_.alignment} : heap_bytes{};
  }

  [[nodiscard]] byte_span output(interval piece) const {
    return {plan_.out + piece.begin * op_.size, piece.size() * op_.size};
  }

  [[nodiscard]] task reduce_to_leader(std::byte* in, std::byte* total, std::size_t count) const {
    return start(node_, reduction{in, total, count, op_, reduction::shape::total, 0});
  }

  /// The caller sends `in` to one member and gets `out` from one. Either may be `no_rank`.
  [[nodiscard]] task pass_on(byte_span in, int to, byte_span out, int from) const {
    small_vector<byte_span> table(2 * index(node_.size()), {});
    if (to != no_rank) table[index(to)] = in;
    if (from != no_rank) table[index(node_.size() + from)] = out;
    const transfer plan{
        parts::listed(table.data()), parts::listed(table.data() + node_.size()), everyone, everyone, true, true};
    co_await transfer_within_node(node_, plan);
  }

  [[nodiscard]] task reduce(interval piece) const {
    if (plan_.scatters()) return scatter(piece);
    return plan_.scans() ? scan(piece) : total(piece);
  }

  [[nodiscard]] task total(interval piece) const {
    constexpr std::size_t shortest_slice = std::size_t{16} << 10U;
    const bool wants = plan_.root == everyone || plan_.root == comm_.rank;
    const int root = plan_.root == everyone || !among_.are_leaders() ? plan_.root : comm_.ranks.node_of(plan_.root);
    const reduction part{plan_.input(piece).data(),
                         wants ? output(piece).data() : nullptr,
                         piece.size(),
                         op_,
                         reduction::shape::total,
                         root};
    if (is_alone_) return reduce_among(among_, part);
    const bool has_slices =
        part.bytes() >= shortest_slice * index(node_.size()) && op_.size * index(node_.size()) <= channel::slot_size;
    return has_slices && participants::has_counterparts(comm_) ? total_by_counterparts(part) : total_by_leaders(part);
  }

  [[nodiscard]] task total_by_leaders(reduction part) const {
    const byte_span out{part.out, part.out != nullptr ? part.bytes() : 0};
    const heap_bytes room = room_for(part.count, leads_ && part.out == nullptr);
    if (leads_ && part.out == nullptr) part.out = room.data();
    co_await reduce_to_leader(std::exchange(part.in, part.out), part.out, part.count);
    if (leads_) co_await reduce_among(among_, part);
    const int root = plan_.root == everyone ? everyone : comm_.ranks[plan_.root].member;
    if (plan_.root == everyone) {
      co_await transfer_within_node(node_, transfer::broadcast_of(out, 0));
    } else if (root > 0) {
      co_await pass_on({part.out, leads_ ? part.bytes() : 0}, leads_ ? root : no_rank, out,
                       node_.rank == root ? 0 : no_rank);
    }
  }

  /// Each member takes one slice of the node's total, and combines it with its counterparts.
  [[nodiscard]] task total_by_counterparts(reduction part) const {
    reduction sliced{part.in, nullptr, part.count, op_, reduction::shape::scattered};
    const std::size_t count = sliced.slice(node_.rank, node_.size()).size();
    const heap_bytes room = room_for(count);
    sliced.out = room.data();
    co_await start(node_, sliced);
    const reduction across{room.data(), room.data(), count, op_, reduction::shape::total, part.root};
    co_await reduce_among(participants::counterparts(comm_), across);
    if (part.root != everyone && part.root != among_.me) co_return;
    small_vector<byte_span> slices;
    sliced.in = part.out;
    for (int m = 0; part.out != nullptr && m < node_.size(); ++m)
      slices.push_back(sliced.input(sliced.slice(m, node_.size())));
    const transfer collect{parts::same(across.input({0, count})),
                           parts::listed(slices.data()),
                           everyone,
                           part.root == everyone ? everyone : comm_.ranks[plan_.root].member,
                           false,
                           true};
    co_await transfer_within_node(node_, collect);
  }

  /// With `alone`, there is nothing to put it before.
  void put_initial_before(std::byte* values, std::size_t count, bool alone) const {
    if (count == 0) return;
    if (alone) return repeat(values, plan_.initial, op_.size, count);
    tile start{op_};
    const std::size_t length = std::min(tile::elements(op_), count);
    repeat(start.data(), plan_.initial, op_.size, length);
    for (std::size_t at = 0; at < count; at += length, values += length * op_.size)
      combine(op_, values, start.data(), values, std::min(length, count - at));
  }

  /// The leader gets the combination of all earlier nodes, and puts it in front of an inclusive scan of its own node.
  /// For an exclusive scan the members first pass their operands on by one.
  [[nodiscard]] task scan(interval piece) const {
    const std::size_t count = piece.size();
    const bool is_exclusive = plan_.initial != nullptr;
    const bool is_first = among_.me == 0;
    const byte_span in = plan_.input(piece);
    const byte_span out = output(piece);
    const bool ends_in_output = is_alone_ && in.data() != out.data();
    const heap_bytes first_room = room_for(count, !ends_in_output && (leads_ || is_exclusive));
    const heap_bytes second_room = room_for(count, leads_ && !is_alone_);
    std::byte* const before = ends_in_output ? out.data() : first_room.data();
    std::byte* total = in.data();
    if (!is_alone_) co_await reduce_to_leader(in.data(), total = second_room.data(), count);
    if (leads_) {
      const reduction across{total, before, count, op_, reduction::shape::prefixes};
      co_await reduce_among(among_, across);
      if (is_exclusive) put_initial_before(before, count, is_first);
    }
    std::byte* operand = is_exclusive ? before : in.data();
    if (leads_ && !is_exclusive && !is_first)
      combine(op_, operand = is_alone_ ? out.data() : before, before, in.data(), count);
    if (is_alone_) co_return copy_bytes(out.data(), operand, out.size());
    const int next = node_.rank + 1 < node_.size() ? node_.rank + 1 : no_rank;
    if (is_exclusive) co_await pass_on(in, next, {before, in.size()}, leads_ ? no_rank : node_.rank - 1);
    const reduction within{operand, out.data(), count, op_, reduction::shape::prefixes};
    co_await start(node_, within);
  }

  /// `piece` is of each rank's block. Those are lined up node by node, unless they already are.
  [[nodiscard]] task scatter(interval piece) const {
    const std::size_t block = plan_.count / index(comm_.size());
    const std::size_t count = piece.size() * index(comm_.size());
    const byte_span out = output(piece);
    const bool is_lined_up = piece.size() == block && (comm_.ranks.in_blocks() || !among_.are_leaders());
    const heap_bytes lined_up = room_for(count, !is_lined_up);
    for (int i = 0; !is_lined_up && i < comm_.size(); ++i) {
      const std::size_t first = index(among_.are_leaders() ? comm_.ranks.by_node(i) : i) * block + piece.begin;
      copy_bytes(lined_up.data() + index(i) * out.size(), plan_.in + first * op_.size, out.size());
    }
    reduction across{is_lined_up ? plan_.in : lined_up.data(), out.data(), count, op_, reduction::shape::scattered};
    const heap_bytes total = room_for(count + piece.size() * index(node_.size()), leads_ && !is_alone_);
    if (!is_alone_) {
      co_await reduce_to_leader(std::exchange(across.in, total.data()), total.data(), count);
      across.out = leads_ ? total.data() + across.bytes() : nullptr;
    }
    if (leads_) co_await reduce_among(among_, across);
    const transfer deal{parts::back_to_back(across.out, out.size()), parts::same(out), 0, everyone, true};
    if (!is_alone_) co_await transfer_within_node(node_, deal);
  }

  const comm_state& comm_;
  const comm_state& node_;
  const reduction& plan_;
  const combiner& op_;
  const participants among_;
  const bool is_alone_;  // the caller combines nothing with its node first
  const bool leads_;     // it is one of the participants
};

}  // namespace shmwin::detail
