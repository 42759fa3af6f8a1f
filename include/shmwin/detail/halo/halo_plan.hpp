#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/halo/selection.hpp>
#include <shmwin/detail/window/fixed_segments.hpp>

namespace shmwin::detail {

/// Precedes what a rank sends to a neighbour in one round. `halo_round` has the protocol.
struct round_header {
  std::uint32_t round;  ///< The low bits of its number. In a shared buffer it is the flag.
  std::uint32_t line;   ///< Of the call.
  index_order order;    ///< Of the array that the data comes from.
  std::uint16_t halo;   ///< The low bits of its number.
  operation kind;
};

/// A tag from `network::halo_tags`, which goes back there on destruction.
class halo_tag {
 public:
  halo_tag() = default;

  /// For a tag that the neighbour has chosen.
  explicit halo_tag(int value) : value_(value) {}

  /// For `number` from `pool`. The two processes of a pair each use one parity, so that their choices cannot collide.
  halo_tag(tag_pool& pool, int process, int number, bool is_odd)
      : pool_(&pool, release{process, number}), value_(2 * number + (is_odd ? 1 : 0)) {}

  [[nodiscard]] int get_value() const { return value_; }
  explicit operator bool() const { return value_ >= 0; }

 private:
  struct release {
    void operator()(tag_pool* pool) const { pool->release(process, number); }
    int process;
    int number;
  };

  std::unique_ptr<tag_pool, release> pool_{nullptr, release{}};
  int value_ = -1;
};

/// What a rank has to do with one other, or with itself.
struct neighbour {
  neighbour(int other, const halo_element& element) : rank(other), order_key(other), owned(element), ghosts(element) {}

  [[nodiscard]] const selection& sent(bool accumulates) const { return accumulates ? ghosts : owned; }
  [[nodiscard]] const selection& received(bool accumulates) const { return accumulates ? owned : ghosts; }
  [[nodiscard]] std::size_t get_max_bytes() const { return std::max(owned.bytes(), ghosts.bytes()); }

  int rank;
  int order_key;                ///< Its ghosts are accumulated in the order of these.
  int local_rank = -1;          ///< Set if the two share their buffers.
  bool is_far = false;          ///< It is on another node.
  std::size_t data_offset = 0;  ///< In a buffer.
  std::size_t buffer_size = 0;
  selection owned;   ///< The caller's elements of which it has ghosts.
  selection ghosts;  ///< The caller's ghosts of its elements.

  // On the caller's node.
  std::array<std::byte*, 2> buffers{};
  std::uint64_t sent_round = 0;  ///< The latest that has been packed for it.
  std::uint64_t read_round = 0;  ///< The latest whose data has left the shared buffer.
  std::list<heap_bytes> saved;   ///< Copies of that buffer, for rounds that have not taken their data yet.
  heap_bytes private_buffer;     ///< If it is the caller itself.

  // On another node.
  halo_tag tag;
  bool has_separate_header = false;  ///< So that long data can travel straight between the arrays.
  std::size_t storage_offset = 0;    ///< Of its two buffers in a round's `transfer_storage`.
};

/// What one round needs for its neighbours on other nodes.
struct transfer_storage {
  struct transfer {
    network::ticket ticket;
    const neighbour* peer;
    bool has_header;  ///< It is a receive that begins with the header.
  };

  heap_bytes buffers;
  small_vector<transfer> transfers;  ///< The receives in the order of the neighbours, and then the sends.
};

/// One rank's part of a halo. It keeps the rank's halos working after its `comm` is destroyed.
class halo_plan : public halo_view {
 public:
  halo_plan(const comm_state& ranks, const halo_element& of)
      : comm(ranks),
        element(of),
        shared_bytes{1, std::max(of.kind.alignment, flag_spacing), of.kind.name},
        updates(comm.owner.shared->get_range_lock(comm.owner.world.rank)),
        membership_(comm.owner.halo_membership.lock()) {}

  const comm_state& comm;
  const halo_element& element;
  const element_kind shared_bytes;  ///< What `buffers` is made of.
  range_lock& updates;

 private:
  const std::shared_ptr<const void> membership_;  // keeps `comm` alive

 public:
  std::vector<neighbour> neighbours;  ///< By `order_key`.
  interval owned_extent;              ///< Of all that the neighbours want.
  interval ghost_extent;
  int wants_highest = 0;  ///< A rank that wants the last element of `owned_extent`.
  bool has_places = false;
  std::size_t field_length = 0;  ///< On a grid.
  std::uint64_t number = 0;      ///< Halos are numbered from 1 as they are made.
  std::size_t storage_size = 0;  ///< Of a round's `transfer_storage`. Zero if no neighbour is on another node.

  std::uint64_t round_count = 0;  ///< How many the program has asked for.
  std::vector<std::unique_ptr<transfer_storage>> spare_storage;

  /// The rank without which the oldest round could not go on, at its latest poll. Any thread may read these.
  std::atomic<int> awaited{no_rank};
  std::atomic<std::uint64_t> failed_polls{0};

  std::unique_ptr<fixed_segments> buffers;
};

}  // namespace shmwin::detail
