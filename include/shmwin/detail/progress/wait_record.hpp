#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/host/layout.hpp>

namespace shmwin::detail {

/// Some ranks of a node, by their local ranks.
struct rank_set {
  void insert(int local_rank) { words[index(local_rank) / 64] |= std::uint64_t{1} << index(local_rank) % 64; }
  void erase(int local_rank) { words[index(local_rank) / 64] &= ~(std::uint64_t{1} << index(local_rank) % 64); }
  [[nodiscard]] bool contains(int local_rank) const {
    return (words[index(local_rank) / 64] >> index(local_rank) % 64) % 2 != 0;
  }
  [[nodiscard]] bool empty() const { return *this == rank_set{}; }

  [[nodiscard]] rank_set operator&(rank_set other) const {
    for (std::size_t i = 0; i < words.size(); ++i) other.words[i] &= words[i];
    return other;
  }
  bool operator==(const rank_set&) const = default;

  std::array<std::uint64_t, most_ranks_per_node / 64> words;
};

/// What a sleeping rank waits for. It can go on once all of `all` have, if there are any, or once any of `any` has.
struct wait_state {
  /// Whether it cannot go on unless one of `stuck` does.
  [[nodiscard]] bool is_held_by(const rank_set& stuck) const {
    return (all.empty() || !(all & stuck).empty()) && (any & stuck) == any;
  }
  bool operator==(const wait_state&) const = default;

  rank_set all;
  rank_set any;
  std::uint64_t context;  ///< Of the communicator that it waits on; 0 if there are several.
  bool unwinding;         ///< It only waits to drop a request that an exception is destroying.
  std::array<char, 223> call;
};

/// Where a rank shows its wait to the node. In shared memory, and zero at first. All accesses are sequentially
/// consistent, and a state that is read between two equal odd values of `version` is whole.
class wait_record {
  using words = std::array<std::uint64_t, sizeof(wait_state) / sizeof(std::uint64_t)>;

 public:
  void publish(const wait_state& state) {
    withdraw();
    const auto plain = std::bit_cast<words>(state);
    for (std::size_t i = 0; i < plain.size(); ++i) state_[i] = plain[i];
    ++version;
  }

  void withdraw() {
    if (is_published()) ++version;
  }

  [[nodiscard]] bool is_published() const { return version % 2 == 1; }

  [[nodiscard]] wait_state state() const {
    words plain{};
    for (std::size_t i = 0; i < plain.size(); ++i) plain[i] = state_[i];
    return std::bit_cast<wait_state>(plain);
  }

  std::atomic<std::uint64_t> version;
  std::atomic<std::uint64_t> polls;    ///< How often the rank has looked at all its work, and found nothing to do.
  std::atomic<std::uint64_t> printed;  ///< The version that was last part of a printed cycle.
  std::atomic<std::uint64_t> single_threaded;  ///< The latest version in which the rank had no other thread.

 private:
  std::array<std::atomic<std::uint64_t>, std::tuple_size_v<words>> state_;
};

}  // namespace shmwin::detail
