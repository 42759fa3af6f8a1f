#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/int_table.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

/// A table with an entry for each rank of a node must fit one staging slot.
inline constexpr int most_ranks_per_node = 1024;

inline void require_thread_count(int threads) {
  if (threads < 1 || threads > most_ranks_per_node) {
    raise<usage_error>({"a process cannot run ", threads, " ranks: the number of threads must be from 1 to ",
                        most_ranks_per_node, ", and comes before any MPI_Comm"});
  }
}

/// Where a rank lives.
struct place {
  int node = 0;
  int process = 0;
  int thread = 0;       ///< Its position in its process.
  int origin = 0;       ///< Its rank among all that the backend started.
  int local_rank = -1;  ///< On the caller's node only: its position there among those ranks. Splitting keeps it.
  int member = -1;      ///< On the caller's node only: its position there in this layout.
};

/// Which ranks are where, as one process sees it. Only the ranks of its own node are sure to take memory.
class layout {
 public:
  /// Nodes and processes may have any labels from 0 up, and are numbered in the order of their lowest rank.
  /// `own_process` is the caller's label. A `local_rank` that is left out is the rank's `member`.
  [[gnu::cold]] layout(int size, int own_process, function_ref<place(int rank)> place_of)
      : size_(size),
        nodes_(numbered(place_of, &place::node, node_count_)),
        processes_(numbered(place_of, &place::process, process_count_)),
        threads_(size, [&](int rank) { return place_of(rank).thread; }),
        origins_(size, [&](int rank) { return place_of(rank).origin; }) {
    sort_by_node();
    int own = 0;
    while (place_of(own).process != own_process) ++own;
    const place self = far_place(own);
    node_ = self.node;
    process_ = self.process;
    for (int member = 0; member < size_of(node_); ++member) {
      members_.push_back(rank_at(node_, member));
      place p = far_place(members_.back());
      p.member = member;
      p.local_rank = place_of(members_.back()).local_rank < 0 ? member : place_of(members_.back()).local_rank;
      near_.push_back(p);
    }
    first_near_ = static_cast<unsigned>(members_[0]);
    if (members_.back() - members_[0] + 1 == size_of(node_)) consecutive_ = static_cast<unsigned>(members_.size());
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool contains(int rank) const { return rank >= 0 && rank < size_; }
  [[nodiscard]] int node_count() const { return node_count_; }
  [[nodiscard]] int process_count() const { return process_count_; }
  /// Whether any process has several of the ranks.
  [[nodiscard]] bool has_threads() const { return process_count_ != size_; }

  /// The caller's.
  [[nodiscard]] int node() const { return node_; }
  [[nodiscard]] int process() const { return process_; }
  /// The ranks of the caller's node, ascending. The first is its leader.
  [[nodiscard]] std::span<const int> members() const { return members_; }

  [[nodiscard]] place operator[](int rank) const {
    const unsigned distance = static_cast<unsigned>(rank) - first_near_;
    return distance < consecutive_ ? near_[distance] : look_up(rank);
  }
  [[nodiscard]] int node_of(int rank) const { return nodes_[rank]; }
  /// Whether it is on the caller's node.
  [[nodiscard]] bool is_near(int rank) const { return (*this)[rank].node == node_; }

  /// How many ranks the nodes before this one have. `node` may be one past the last.
  [[nodiscard]] int ranks_before(int node) const { return node < node_count_ ? starts_[node] : size_; }
  [[nodiscard]] int size_of(int node) const { return ranks_before(node + 1) - starts_[node]; }
  [[nodiscard]] int rank_at(int node, int member) const { return by_node(starts_[node] + member); }
  /// The ranks, node by node.
  [[nodiscard]] int by_node(int position) const { return in_blocks_ ? position : by_node_[position]; }

  [[nodiscard]] int largest_node() const { return largest_node_; }
  [[nodiscard]] int smallest_node() const { return smallest_node_; }
  [[nodiscard]] bool has_equal_nodes() const { return smallest_node_ == largest_node_; }
  /// Whether the ranks of every node are consecutive.
  [[nodiscard]] bool in_blocks() const { return in_blocks_; }

  /// The layout whose rank `i` is `ranks[i]` of this one. One of them is in the caller's process.
  [[nodiscard, gnu::cold]] layout subset(std::span<const int> ranks) const {
    return {static_cast<int>(ranks.size()), process_, [&](int i) { return (*this)[ranks[index(i)]]; }};
  }

  /// Throws usage_error unless `rank`, which the message calls a `role`, is one of these.
  void require(int rank, const char* role = "rank") const {
    if (!contains(rank)) raise<usage_error>({role, " ", rank, " is not among the ranks 0 to ", size() - 1});
  }

 private:
  [[gnu::cold]] int_table numbered(function_ref<place(int)> place_of, int place::* label, int& count) const {
    int labels = 0;
    for (int rank = 0; rank < size_; ++rank) labels = std::max(labels, place_of(rank).*label + 1);
    small_vector<int> numbers(index(labels), -1);
    return {size_, [&](int rank) {
              int& number = numbers[index(place_of(rank).*label)];
              return number < 0 ? number = count++ : number;
            }};
  }

  [[gnu::cold]] void sort_by_node() {
    small_vector<int> ends(index(node_count_), 0);
    for (int rank = 0; rank < size_; ++rank) {
      largest_node_ = std::max(largest_node_, ++ends[index(nodes_[rank])]);
      in_blocks_ = in_blocks_ && (rank == 0 || nodes_[rank] >= nodes_[rank - 1]);
    }
    smallest_node_ = std::ranges::min(ends);
    int total = 0;
    starts_ = {node_count_,
               [&](int node) { return total += std::exchange(ends[index(node)], total), ends[index(node)]; }};
    if (in_blocks_) return;
    small_vector<int> sorted(index(size_));
    for (int rank = 0; rank < size_; ++rank) sorted[index(ends[index(nodes_[rank])]++)] = rank;
    by_node_ = {size_, [&](int position) { return sorted[index(position)]; }};
  }

  [[nodiscard]] place far_place(int rank) const {
    return {nodes_[rank], processes_[rank], threads_[rank], origins_[rank]};
  }

  [[nodiscard, gnu::noinline]] place look_up(int rank) const {
    const int* const found = std::ranges::lower_bound(members_, rank);
    return found != members_.end() && *found == rank ? near_[static_cast<std::size_t>(found - members_.begin())]
                                                     : far_place(rank);
  }

  unsigned first_near_ = 0;
  unsigned consecutive_ = 0;  // how many members are known to follow on from that rank
  int size_;
  int node_count_ = 0;
  int process_count_ = 0;
  int node_ = 0;
  int process_ = 0;
  int largest_node_ = 0;
  int smallest_node_ = 0;
  bool in_blocks_ = true;
  small_vector<place> near_;
  small_vector<int> members_;
  int_table nodes_;
  int_table processes_;
  int_table threads_;
  int_table origins_;
  int_table starts_;
  int_table by_node_;
};

}  // namespace shmwin::detail
