#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <shmwin/detail/cluster/request_batch.hpp>
#include <shmwin/detail/cluster/schedules.hpp>

namespace shmwin::detail {

// How the leaders pass on announcements whose number and lengths only their senders know.

/// Announces a part. Its data follows it, if that is short.
struct record {
  int from;
  int to;  ///< Or `everyone`.
  std::uint64_t length : 63;
  std::uint64_t has_data : 1;
};

/// Some records, after two words that are added up on the way.
class bundle {
 public:
  struct sums {
    std::uint64_t all;
    std::uint64_t remainder;
  };

  /// Has no bytes, until it is received or assigned.
  bundle() = default;

  explicit bundle(sums words, std::size_t expected_bytes = 0) : bytes(sizeof words + expected_bytes) {
    bytes.reset(sizeof words);
    set_words(words);
  }

  [[nodiscard]] sums words() const { return load<sums>(bytes.data()); }
  void set_words(sums words) { store(bytes.data(), words); }
  [[nodiscard]] byte_span records() { return byte_span{bytes}.subspan(sizeof(sums)); }

  /// Calls `visit(record, its bytes with the data)` for each.
  static void for_each(byte_span records, auto visit) {
    while (!records.empty()) {
      const auto r = load<record>(records.data());
      const std::size_t size = sizeof r + (r.has_data != 0 ? r.length : 0);
      visit(r, records.first(size));
      records = records.subspan(size);
    }
  }

  /// The records that `keeps`, after the same words.
  [[nodiscard]] bundle filter(auto keeps) {
    bundle some{words(), std::min<std::size_t>(records().size(), 1000)};
    for_each(records(), [&](const record& r, byte_span all) {
      if (keeps(r)) append(some.bytes, all);
    });
    return some;
  }

  void send(request_batch& batch, int to) {
    if (bytes.size() > network::longest_piece)
      raise<usage_error>(
          {"the counts and the short parts that pass through one node take more than 1 GiB; name fewer ranks a call"});
    batch.send(to, bytes);
  }

  small_vector<std::byte> bytes;
};

/// Brings all records to the root.
inline task route_to_root(participants among, bundle& mine, int root) {
  const rooted_tree tree{among.size, among.after(among.me, -root)};
  std::array<bundle, rooted_tree::widest_usual_radix> theirs;
  request_batch batch{among};
  for (int i = tree.children() - 1; i >= 0; --i)
    batch.receive_any(among.after(root, tree.child(i).first), theirs[index(i)].bytes);
  co_await batch;
  for (int i = 0; i < tree.children(); ++i) append(mine.bytes, theirs[index(i)].records());
  if (tree.parent >= 0) mine.send(batch, among.after(root, tree.parent));
  co_await batch;
}

/// Brings each of the root's records to its node, and its words to all.
/// The root's link is idle while the lower levels pass them on, so this tree is flatter.
inline task route_from_root(participants among, bundle& mine, int root) {
  const rooted_tree tree{among.size, among.after(among.me, -root), fan_in};
  const auto bound_for = [&](member_range positions) {
    return mine.filter([&](const record& r) {
      const int position = among.after(among.comm.ranks.node_of(r.to), -root);
      return positions.first <= position && position < positions.last;
    });
  };
  std::array<bundle, fan_in> theirs;
  request_batch batch{among};
  if (tree.parent >= 0) batch.receive_any(among.after(root, tree.parent), mine.bytes);
  co_await batch;
  for (int i = 0; i < tree.children(); ++i)
    (theirs[index(i)] = bound_for(tree.child(i))).send(batch, among.after(root, tree.child(i).first));
  if (tree.children() != 0) mine = bound_for({tree.subtree.first, tree.subtree.first + 1});
  co_await batch;
}

/// Brings each record to its node if they are `personal`, and otherwise to all, by Bruck's algorithm. `words().all`
/// becomes its sum over the nodes.
///
/// Before a round of some width, `all` is the sum over that many nodes, up to this one. The node count need be no
/// multiple of the width, so `remainder` is the sum over as many nodes as dividing the two leaves.
inline task route_among_all(participants among, bundle& mine, bool personal) {
  const layout& ranks = among.comm.ranks;
  const int radix = radix_for(among.size);
  std::vector<std::pair<bundle, bundle>> with_peer(index(radix - 1));
  request_batch batch{among};
  int width = 1;
  for (; width < among.size; width *= radix) {
    const int peers = std::min(radix - 1, (among.size - 1) / width);
    const auto digit_of = [&](const record& r) { return among.after(ranks.node_of(r.to), -among.me) / width % radix; };
    for (int j = 1; j <= peers; ++j) {
      auto& [leaving, arriving] = with_peer[index(j - 1)];
      const bool sends_all = !personal && (j + 1) * width <= among.size;
      const auto goes = [&](const record& r) {
        return personal ? digit_of(r) == j : among.after(among.me, -ranks.node_of(r.from)) + j * width < among.size;
      };
      (sends_all ? mine : leaving = mine.filter(goes)).send(batch, among.after(among.me, j * width));
      batch.receive_any(among.after(among.me, -j * width), arriving.bytes);
    }
    if (personal) mine = mine.filter([&](const record& r) { return digit_of(r) == 0; });
    co_await batch;
    const int digit = among.size / width % radix;
    bundle::sums words = mine.words();
    for (int j = 1; j <= peers + 1; ++j) {
      const bundle::sums theirs = j <= peers ? with_peer[index(j - 1)].second.words() : bundle::sums{};
      if (j == digit) words.remainder = words.all + theirs.remainder;
      words.all += theirs.all;
      if (j <= peers) append(mine.bytes, with_peer[index(j - 1)].second.records());
    }
    mine.set_words(words);
  }
  if (width != among.size) mine.set_words({mine.words().remainder, 0});
}

}  // namespace shmwin::detail
