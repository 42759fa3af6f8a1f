#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/algorithm/reach.hpp>
#include <shmwin/detail/algorithm/transfer.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/joint_copy.hpp>
#include <shmwin/detail/progress/task.hpp>

namespace shmwin::detail {

/// A transfer of any lengths within a node. In the first step each sender says how its data can be had.
///
/// - In place: it lists the addresses of its parts, and receivers copy straight from them. Where that would leave one
///   side idle, receivers list their outputs too, and the two sides copy towards each other from both ends. A last step
///   frees the buffers.
/// - Staged: its parts, lined up as one stream, pass through its slots a chunk a step, starting with the first step.
///   Each receiver takes what falls in its own stretch of the stream.
class long_transfer {
 public:
  static task run(const comm_state& comm, transfer plan) {
    long_transfer self{comm, plan};
    channel& steps = comm.steps;
    do {
      std::size_t number = 0;  // of the chunk
      bool is_staged = false;
      const auto fill = [&] {
        if (number == 0) return self.announce();
        if (!is_staged) self.stage(steps.slot(steps.me()), number);
      };
      const auto meanwhile = [&] {
        is_staged = self.stage_ahead(number);
        if (plan.from == everyone) self.copy_own_part((number + 1) * channel::slot_size);
      };
      slot_step step{{0, steps.size(), true}, fill, meanwhile};
      co_await stepper{steps, step};
      self.read_announcements();
      self.copy_first();
      for (step.from = self.senders_; ++number < self.most_chunks_;) {
        co_await stepper{steps, step};
        self.unstage(number);
      }
      self.copy_own_part();
      self.write_.flush();
      if (!self.any_in_place_) co_return;

      // The last step frees the buffers. If the kernel refused any member, all stop asking it, and start again.
      shown_values denials{steps};
      co_await denials.showing(self.denied_);
      for (int member = 0; member < steps.size(); ++member) {
        if (denials.from<bool>(member)) self.denied_ = comm.owner.cross_memory_denied = true;
      }
    } while (std::exchange(self.denied_, false));
  }

 private:
  struct header {
    std::uint64_t staged = 0;  // the length of the stream
    std::uint32_t chunk = 0;   // and of its chunks
    std::uint16_t entries = 0;
    bool in_place = false;  // the entries hold addresses, not positions in the stream
  };
  /// A receiver's part of a sender's stream.
  struct stretch {
    interval bytes;
    std::size_t chunk;
  };
  struct entry {
    std::uint64_t where;
    std::uint64_t size;
  };
  static_assert(most_ranks_per_node * sizeof(entry) <= channel::slot_size / 2);

  static constexpr std::size_t counter_offset = flag_line::capacity - sizeof(std::uint32_t);

  long_transfer(const comm_state& comm, const transfer& plan)
      : comm_(comm),
        steps_(comm.steps),
        plan_(plan),
        receives_(plan.receives(comm.rank)),
        senders_(senders_to(comm, plan)),
        write_(output_size()) {}

  /// What a slot holds beside the table.
  [[nodiscard]] std::size_t room() const {
    return channel::slot_size - round_up(comm_.members.size() * sizeof(entry), flag_spacing);
  }

  /// Each chunk costs as much as copying a few KiB more, so they are shorter than a slot only where that lets an idle
  /// reader start sooner.
  [[nodiscard]] std::size_t chunk_for(std::size_t stream) const {
    const std::size_t third = std::clamp(round_up(stream / 3, flag_spacing), channel::slot_size / 4, room());
    return even_piece(stream, plan_.all_exchange() ? room() : third, flag_spacing);
  }

  [[nodiscard]] bool gathers() const { return plan_.to != everyone; }

  /// Whether this rank's table lists its input. If not, it lists its output, or nothing.
  [[nodiscard]] bool is_sender() const { return plan_.sends(comm_.rank) && plan_.to != comm_.rank; }

  [[nodiscard]] std::size_t entry_count() const {
    const std::size_t others = comm_.members.size() - 1;
    if (is_sender()) return plan_.personal ? others : 1;
    if (gathers()) return others;
    return plan_.all_exchange() ? 0 : 1;
  }

  [[nodiscard]] byte_span listed_part(std::size_t position) const {
    const int other = receiver_at(steps_.me(), position, steps_.size());
    return is_sender() ? plan_.in[other] : plan_.out[gathers() ? other : plan_.from];
  }

  [[nodiscard]] std::size_t output_size() const {
    if (!plan_.ragged) return plan_.out.bytes * (plan_.from == everyone ? comm_.members.size() : 1);
    std::size_t bytes = 0;
    for (int s = senders_.first; s < senders_.last; ++s) bytes += plan_.out[s].size();
    return bytes;
  }

  /// Copies the rank's part for itself up to `end`. A rank that also receives does so a chunk a step, while it would
  /// otherwise wait, and while what it has just staged is in its cache.
  void copy_own_part(std::size_t end = SIZE_MAX) {
    if (!receives_ || !plan_.sends(comm_.rank)) return;
    const byte_span from = plan_.in[comm_.rank];
    const interval rest = interval{own_copied_, end} & interval{0, from.size()};
    if (rest.empty()) return;
    write_(plan_.out[comm_.rank].data() + rest.begin, from.data() + rest.begin, rest.size());
    own_copied_ = rest.end;
  }

  /// Cross-memory attach copies half as fast as `memcpy`, but once instead of twice. That pays where the root would
  /// otherwise stage or unstage the parts of several ranks.
  [[nodiscard]] bool cross_memory_pays(std::size_t bytes_per_part) const {
    constexpr std::size_t shortest = std::size_t{64} << 10U;
    constexpr int fewest_members = 4;  // a cross-memory write takes two to three times as long as the root's unstaging
    const bool root_has_many_parts = gathers() || (plan_.personal && !plan_.all_exchange());
    return !comm_.owner.cross_memory_denied && root_has_many_parts && steps_.size() >= fewest_members &&
           bytes_per_part >= shortest;
  }

  /// Where a member's table and first chunk are: beside its flag if both fit.
  struct body {
    std::byte* table;
    std::byte* chunk;
  };
  [[nodiscard]] body body_of(int member, const header& h) const {
    const std::size_t table_end = sizeof h + h.entries * sizeof(entry);
    if (table_end + h.staged <= counter_offset)
      return {steps_.note(member) + sizeof h, steps_.note(member) + table_end};
    return {steps_.slot(member) + h.chunk, steps_.slot(member)};
  }

  void announce() {
    header h{.entries = static_cast<std::uint16_t>(entry_count())};

    std::size_t total = 0;
    std::size_t filled = 0;
    for (std::size_t i = 0; i < h.entries; ++i) {
      total += listed_part(i).size();
      filled += listed_part(i).empty() ? 0U : 1U;
    }
    h.in_place = total > longest_staged;
    if (h.in_place && !cross_memory_pays(total / filled)) {
      for (std::size_t i = 0; i < h.entries && h.in_place; ++i) {
        h.in_place = listed_part(i).empty() || address_for_all(comm_, listed_part(i)) != 0;
      }
    }
    if (!h.in_place && !is_sender()) h.entries = 0;
    h.staged = is_sender() && !h.in_place ? total : 0;
    h.chunk = static_cast<std::uint32_t>(chunk_for(h.staged));
    const body mine = body_of(steps_.me(), h);
    for (std::size_t i = 0, position = 0; i < h.entries; ++i) {
      const byte_span part = listed_part(i);
      const address where = h.in_place ? comm_.owner.windows.address_of(part) : position;
      store(mine.table + i * sizeof(entry), entry{where, part.size()});
      position += part.size();
    }
    own_header_ = h;
    stage(mine.chunk, 0);
    store(steps_.note(steps_.me()), h);
    if (h.in_place) store(steps_.note(steps_.me()) + counter_offset, std::uint32_t{0});
  }

  void stage(std::byte* to, std::size_t number) {
    const std::size_t at = number * own_header_.chunk;
    if (at >= own_header_.staged) return;

    const interval chunk{at, at + own_header_.chunk};
    for (std::size_t i = 0, position = 0; position < std::min(own_header_.staged, chunk.end); ++i) {
      const byte_span part = listed_part(i);
      const interval common = chunk & interval{position, position + part.size()};
      if (!common.empty()) {
        std::byte* const place = to + (common.begin - at);
        const std::byte* const from = part.data() + (common.begin - position);
        steps_.writer(plan_.all_exchange())(place, from, common.size());
      }
      position += part.size();
    }
  }

  /// Stages the chunk after this one, if the rank would otherwise wait for the others' and has a slot for it.
  bool stage_ahead(std::size_t number) {
    std::byte* const slot = plan_.all_exchange() ? steps_.next_slot() : nullptr;
    if (slot != nullptr) stage(slot, number + 1);
    return slot != nullptr;
  }

  [[nodiscard]] header header_of(int member) const {
    return member == steps_.me() ? own_header_ : load<header>(steps_.note(member));
  }

  void read_announcements() {
    most_chunks_ = 0;
    any_in_place_ = false;
    for (int member = 0; member < steps_.size(); ++member) {
      const auto h = header_of(member);
      if (h.staged > most_chunks_ * h.chunk) most_chunks_ = divide_up(h.staged, h.chunk);
      any_in_place_ = any_in_place_ || (h.in_place && plan_.sends(member) && plan_.to != member);
    }
  }

  [[nodiscard]] entry entry_for(int owner, int other) const {
    const auto h = header_of(owner);
    const std::size_t position = h.entries == 1 ? 0 : position_in_stream(owner, other, steps_.size());
    return load<entry>(body_of(owner, h).table + position * sizeof(entry));
  }

  /// Does this rank's share of copying the part between it and `other`. If both work on it, they draw pieces from a
  /// counter in the flag line of the one that is not the root. The last step orders the copies, so the counter need
  /// not.
  [[nodiscard]] bool copy_part(int other, cross_memory::direction way, byte_span here) {
    const bool reads = way == cross_memory::direction::read;
    const bool both = !plan_.all_exchange() && header_of(other).in_place && own_header_.in_place;
    if (!both && (!reads || here.empty())) return true;
    const address there = entry_for(other, steps_.me()).where;
    if (!both) return copy_with(comm_, other, way, here, there, write_);
    const bool is_root = comm_.rank == plan_.root();
    const std::atomic_ref drawn{
        *reinterpret_cast<std::uint32_t*>(steps_.note(is_root ? other : steps_.me()) + counter_offset)};
    const auto draw = [&] { return drawn.fetch_add(1, std::memory_order_relaxed) < piece_count(here.size()); };
    return copy_drawn_pieces(here.size(), reads, draw, [&](interval piece) {
      return copy_with(comm_, other, way, here.subspan(piece.begin, piece.size()), there + piece.begin, write_);
    });
  }

  /// Copies all that the first step has made available: parts in place, and the first staged chunk.
  void copy_first() {
    if (any_in_place_) copy_in_place();
    if (most_chunks_ > 1) stretches_ = {comm_.members.size(), {}};
    for (int sender = senders_.first; sender < senders_.last; ++sender) {
      const auto h = header_of(sender);
      if (sender == steps_.me() || h.in_place) continue;
      const entry e = entry_for(sender, steps_.me());
      const stretch mine{{e.where, e.where + e.size}, h.chunk};
      unstage_from(sender, mine, body_of(sender, h).chunk, 0);
      if (most_chunks_ > 1) stretches_[index(sender)] = mine;
    }
  }

  void copy_in_place() {
    const pin pinned{steps_.self()};
    const int me = steps_.me();
    // With a root, the other ranks do more of the copying meanwhile. In an allgather they would take this rank's input
    // out of its cache, so it goes first too.
    if (!plan_.all_exchange() || !plan_.personal) copy_own_part();
    for (std::size_t i = 0; i + 1 < comm_.members.size() && !denied_; ++i) {
      const int other = receiver_at(me, i, steps_.size());
      if (receives_ && plan_.sends(other) && header_of(other).in_place) {
        denied_ = !copy_part(other, cross_memory::direction::read, plan_.out[other]);
      } else if (is_sender() && plan_.receives(other)) {
        denied_ = !copy_part(other, cross_memory::direction::write, plan_.in[other]);
      }
    }
    write_.flush();
  }

  void unstage(std::size_t number) {
    for (int s = senders_.first; s < senders_.last; ++s) unstage_from(s, stretches_[index(s)], steps_.slot(s), number);
  }

  void unstage_from(int sender, const stretch& mine, const std::byte* chunk, std::size_t number) {
    const std::size_t at = number * mine.chunk;
    const interval common = mine.bytes & interval{at, at + mine.chunk};
    if (common.empty()) return;
    write_(plan_.out[sender].data() + (common.begin - mine.bytes.begin), chunk + (common.begin - at), common.size());
  }

  const comm_state& comm_;
  channel& steps_;
  const transfer& plan_;
  const bool receives_;
  const member_range senders_;  // those that this rank receives from
  const output_writer write_;
  std::size_t own_copied_ = 0;
  header own_header_;
  std::size_t most_chunks_ = 0;  // of any sender
  bool any_in_place_ = false;
  bool denied_ = false;
  small_vector<stretch> stretches_;
};

}  // namespace shmwin::detail
