#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/algorithm/sparse_exchange.hpp>
#include <shmwin/detail/cluster/routing.hpp>

namespace shmwin::detail {

// The first stage of a `sparse_exchange`. Each leader collects its members' records, the leaders route them, and each
// hands out those that have come.

/// Up to what length a rank that sends so many parts has them travel with their records. That saves a message, and
/// costs a few copies. The bounds keep what passes through one leader well below the longest piece.
inline std::size_t longest_carried(const comm_state& comm, const sparse_exchange& x, std::size_t part_count) {
  constexpr std::size_t kibibyte = 1024;
  constexpr std::size_t most_in_all = std::size_t{256} << 20U;
  const std::size_t ranks = index(comm.size());
  const std::size_t worthwhile = std::max(4 * kibibyte, 128 * kibibyte / ranks);
  // The root of a scatter sends parts directly as fast as its link takes them.
  if (x.from != x.to) return std::min(x.to != everyone ? worthwhile : worthwhile / 2, most_in_all / ranks);
  if (!x.personal) return std::min(worthwhile, 512 * kibibyte / ranks);
  // Processes send their own parts side by side, but threads would take turns in MPI.
  const std::size_t from_node = std::min((comm.ranks.has_threads() ? 16 * kibibyte : 128) * kibibyte,
                                         most_in_all / index(comm.ranks.node_count()));
  return std::min(worthwhile, from_node / index(comm.ranks.largest_node()) / std::max<std::size_t>(part_count, 1));
}

/// What a member tells its leader of its records, and the leader tells it of those that it gets.
struct bundle_note {
  std::size_t bytes;
  std::uint64_t word;
  bool has_long_near_parts;
};

inline parts one_each(small_vector<bundle_note>& notes) {
  return parts::back_to_back(bytes_of(std::span{notes}).data(), sizeof(bundle_note));
}

/// Stretches as long as the notes say, back to back in `all`, which is made to fit.
inline small_vector<byte_span> cut_by(const small_vector<bundle_note>& notes, bundle& all) {
  std::size_t total = 0;
  for (const bundle_note& n : notes) total += n.bytes;
  all.bytes.reset(sizeof(bundle::sums) + total);
  small_vector<byte_span> table;
  for (std::byte* at = all.records().data(); const bundle_note& n : notes)
    table.push_back({std::exchange(at, at + n.bytes), n.bytes});
  return table;
}

/// The leader's bundle gets the records of all members, and the sum of their words.
inline task collect_records(const comm_state& node, bundle& mine) {
  bundle_note own{mine.records().size(), mine.words().all, false};
  small_vector<bundle_note> notes(node.rank == 0 ? index(node.size()) : 0);
  const transfer first{parts::same(bytes_of_one(own)), one_each(notes), everyone, 0};
  co_await transfer_within_node(node, first);
  small_vector<byte_span> table;
  if (node.rank == 0) table = cut_by(notes, mine);
  const transfer second{
      parts::same(mine.records().first(own.bytes)), parts::listed(table.data()), everyone, 0, false, true};
  co_await transfer_within_node(node, second);
  std::uint64_t sum = 0;
  for (const bundle_note& n : notes) sum += n.word;
  mine.set_words({sum, 0});
}

/// Each member's bundle gets those of the leader's records that are for it, and the leader's word.
inline task hand_out_records(const comm_state& comm, bundle& mine, sparse_exchange& x) {
  const comm_state& node = comm.owner.node_part;
  const bool for_all = !x.personal && x.to == everyone;
  small_vector<bundle_note> notes(node.rank == 0 ? index(node.size()) : 0,
                                  {for_all ? mine.records().size() : 0, mine.words().all, false});
  bundle sorted;
  small_vector<byte_span> table;
  if (node.rank == 0 && !for_all) {
    bool has_long_near_parts = false;
    bundle::for_each(mine.records(), [&](const record& r, byte_span all) {
      notes[index(comm.ranks[r.to].member)].bytes += all.size();
      has_long_near_parts = has_long_near_parts || (r.has_data == 0 && comm.is_near(r.from));
    });
    for (bundle_note& n : notes) n.has_long_near_parts = has_long_near_parts;
    small_vector<byte_span> free = table = cut_by(notes, sorted);
    bundle::for_each(mine.records(), [&](const record& r, byte_span all) {
      byte_span& room = free[index(comm.ranks[r.to].member)];
      copy_bytes(std::exchange(room, room.subspan(all.size())).data(), all.data(), all.size());
    });
  }
  bundle_note own{};
  const transfer first{one_each(notes), parts::same(bytes_of_one(own)), 0, everyone, true};
  co_await transfer_within_node(node, first);
  mine.bytes.reset(sizeof(bundle::sums) + own.bytes);
  mine.set_words({own.word, 0});
  x.has_long_near_parts = own.has_long_near_parts;
  const transfer second =
      for_all ? transfer::broadcast_of(mine.records(), 0)
              : transfer{parts::listed(table.data()), parts::same(mine.records()), 0, everyone, true, true};
  co_await transfer_within_node(node, second);
}

inline task route(const comm_state& comm, bundle& mine, const sparse_exchange& x) {
  const participants leaders = participants::leaders(comm);
  if (x.to != everyone) return route_to_root(leaders, mine, comm.ranks.node_of(x.to));
  return x.from != everyone ? route_from_root(leaders, mine, comm.ranks.node_of(x.from))
                            : route_among_all(leaders, mine, x.personal);
}

inline task announce_across_nodes(const comm_state& comm, sparse_exchange& x) {
  const comm_state& node = comm.owner.node_part;
  const auto is_here = [&](int who) { return who == everyone || comm.is_near(who); };
  x.longest_carried = longest_carried(comm, x, x.outgoing.size());
  x.incoming.reset(0);
  std::size_t bytes = 0;
  for (const auto& [to, part] : x.outgoing)
    bytes += sizeof(record) + (part.size() <= x.longest_carried ? part.size() : 0);
  bundle mine{{x.word, 0}, bytes};
  for (const auto& [to, part] : x.outgoing) {
    const bool is_short = part.size() <= x.longest_carried;
    if (to == comm.rank || to == everyone) x.incoming.push_back({comm.rank, part.size(), part.data()});
    if (to == comm.rank) continue;
    const record r{comm.rank, to, part.size() & (SIZE_MAX >> 1U), is_short ? 1U : 0U};
    append(mine.bytes, bytes_of_one(r));
    if (is_short) append(mine.bytes, part);
  }

  if (node.size() > 1 && is_here(x.from) && x.from != comm.members[0]) co_await collect_records(node, mine);
  if (node.rank == 0) co_await route(comm, mine, x);
  if (!is_here(x.to)) co_return;
  if (node.size() > 1) co_await hand_out_records(comm, mine, x);

  x.word = mine.words().all;
  x.carried = std::move(mine.bytes);
  bundle::for_each(byte_span{x.carried}.subspan(sizeof(bundle::sums)), [&](const record& r, byte_span all) {
    if (r.from != comm.rank)
      x.incoming.push_back({r.from, r.length, r.has_data != 0 ? all.data() + sizeof r : nullptr});
  });
  std::ranges::sort(x.incoming, {}, &sparse_exchange::arrival::rank);
}

}  // namespace shmwin::detail
