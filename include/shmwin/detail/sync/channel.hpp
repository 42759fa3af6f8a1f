#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/copy/output_writer.hpp>
#include <shmwin/detail/copy/peer_writer.hpp>
#include <shmwin/detail/os/processor.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/waiter.hpp>
#include <shmwin/detail/sync/call.hpp>
#include <shmwin/detail/sync/channel_memory.hpp>
#include <shmwin/detail/sync/channel_wait.hpp>
#include <shmwin/detail/sync/history.hpp>

namespace shmwin::detail {

/// One rank's view of a numbered sequence of steps that the members of a node take together. Every collective
/// algorithm is made of such steps: `open`, write a payload, `post`, hear from some or all members, read theirs.
///
/// A member posts step s by a release store to its own flag line for s, which publishes its payload, its staging slot
/// and its chain of signatures. A reader acquires that flag line, and trusts none of it unless the chain equals its
/// own. Every member posts every step, and posts a step before it waits for it, so members that disagree cannot
/// deadlock. Posting s also says that the member has finished reading all earlier steps. `known_` is the latest step
/// that all members are known to have posted, and it alone decides when a flag line or a slot may be written again.
///
/// A reader that polls too early takes the cache line away from its writer, and the flag then costs three transfers of
/// the line instead of one. So on a small node each step is posted twice: to the flag line, and then to a shadow flag.
/// A reader looks at the shadow flag once, and only then polls the flag line, which the writer has had time to fill.
/// Without the shadow flag an exchange between distant cores takes twice as long. For the same reason no member reads
/// back its own flag line.
///
/// Only `await_room` waits. A function that returns `bool` is called again until it returns true; `stepper` does that.
class channel final : public channel_wait {
 public:
  static constexpr std::size_t slot_size = channel_memory::slot_size;

  /// Pass this as the size of a step to get both a short payload beside the flag, the note, and a slot.
  static constexpr std::size_t note_and_slot = slot_size + 1;

  channel(rank_state& self, const layout& ranks, int rank, channel_memory* memory, bool tree, std::uint64_t context)
      : channel_wait(self, ranks, rank, memory, context),
        sleepers_(self.sleepers()),
        tree_(tree && size_ > fan_in),
        has_shadows_(size_ <= fan_in),
        beside_flag_(has_shadows_ ? flag_line::first_line : flag_line::capacity),
        history_(memory[me_].log) {}

  [[nodiscard]] bool is_tree() const { return tree_; }
  [[nodiscard]] bool has_shadows() const { return has_shadows_; }
  [[nodiscard]] std::uint64_t flags_read() const { return flags_read_; }

  /// Makes the next step the first of `c`.
  void begin(const call& c) {
    chain_ = mix(chain_, c.signature());
    history_.record(call_step_ = step_ + 1, c);
    ++calls_;
  }

  /// Whether a member has posted the first step of the call that has just begun.
  [[nodiscard]] bool has_entered_call(int member) {
    if (has_posted(flag_of(member, call_step_), member, call_step_)) return true;
    return note_not_entered(member);
  }

  /// For a poll that failed because `member` has not got as far as that step. Returns false.
  bool note_not_entered(int member) {
    self_.awaited.store(rank_state::awaits(local_rank_of(member)), std::memory_order_relaxed);
    return note_awaited({member, member + 1}, call_step_);
  }

  /// Tells the others why the call about to begin is refused.
  void explain_refusal(const fault& why) { store_text(memory_[me_].log.refusal, why.message.data()); }
  [[nodiscard]] const char* refusal() const { return memory_[me_].log.refusal.data(); }

  /// Whether `open` is known to succeed.
  [[nodiscard]] bool has_room(std::size_t bytes) {
    return step_ < known_ + run_ahead && (bytes <= beside_flag_ || slot_free_at() <= known_);
  }

  /// Starts a step in which no member writes more than `bytes`. All members pass the same number.
  [[nodiscard]] bool open(std::size_t bytes) {
    if (!has_room(bytes) && !make_room(bytes)) [[unlikely]]
      return false;
    take_room(bytes);
    return true;
  }

  /// Returns when `open` would succeed.
  [[gnu::noinline]] void await_room(std::size_t bytes) {
    wait(self_, *this, [&] { return has_room(bytes) || make_room(bytes); });
  }

  /// A member's payload in this step: beside its flag, in its slot, or in whichever `open` chose.
  [[nodiscard]] std::byte* note(int member) const { return flag_of(member, step_).payload.data(); }
  [[nodiscard]] std::byte* slot(int member) const { return slot_of(member, slot_); }
  [[nodiscard]] std::byte* data(int member) const { return staged_ ? slot(member) : note(member); }

  /// This member's slot in its next step that has one, if that is known to be free. Filling it before waiting for this
  /// step hides the time that a flag takes to travel.
  [[nodiscard]] std::byte* next_slot() { return slot_free_at() <= known_ ? slot_of(me_, slot_ + 1) : nullptr; }

  /// Gives back the slot of a step in which nobody reads one. All members must do so together. The next step then gets
  /// the same slot.
  void return_slot() {
    --slot_;
    slot_free_at() = known_;
  }

  /// Prefetches the start of this member's next slot for writing, which takes the lines back from their readers.
  [[gnu::noinline]] void prefetch_slot(std::size_t bytes) const {
    if (bytes > longest_prefetched) return;
    for (std::size_t at = 0; at < bytes; at += line_size) prefetch_for_writing(slot_of(me_, slot_ + 1) + at);
  }

  /// Writes to slots. It keeps separate timings for calls in which all members write, since each then gets lines that
  /// it has just read.
  [[nodiscard]] peer_writer& writer(bool all_write) { return writers_[all_write ? 1 : 0]; }

  /// Whether the sources have posted this step.
  [[nodiscard, gnu::noinline]] bool heard_from(member_range sources) {
    if (tree_ && sources.for_all) return climb([](auto, auto) {});
    return scan(sources.first, sources.last, step_, chain_);
  }

  /// For a poll that failed, of a step that needs all of `members`. Returns false.
  bool note_missing(member_range members) { return note_awaited(members, step_); }

  /// Posts the open step, and its shadow flag if it has one. `write(std::byte*)` fills the payload, and may be called
  /// twice.
  template <class Write>
  void post(Write write) {
    write(data(me_));
    publish(flag_of(me_, step_));
    prefetch_for_writing(&flag_of(me_, step_ + 2));  // nobody polls it yet, so the line can be had in good time
    if (!has_shadows_) return;
    flag_line& shadow = memory_[me_].shadow_for(step_);
    if (!staged_) write(shadow.payload.data());
    shadow.chain = chain_;
    shadow.step.store(step_, std::memory_order_release);
    prefetch_for_writing(&memory_[me_].shadow_for(step_ + 2));
  }

  /// The one look at a member's shadow flag. Returns its payload, or null if it must be heard from in the usual way.
  const std::byte* glance(int member) {
    const flag_line& shadow = memory_[member].shadow_for(step_);
    if (shadow.step.load(std::memory_order_acquire) == step_) return payload_of(shadow, member);
    hold_back_loads();
    return nullptr;
  }

  /// A member's payload in this step, or null if it has not posted within so many spins.
  const std::byte* hear(int member, int spins) {
    const flag_line& c = flag_of(member, step_);
    for (; c.step.load(std::memory_order_acquire) != step_; relax()) {
      if (--spins < 0 && !has_posted(c, member, step_)) return nullptr;
    }
    return payload_of(c, member);
  }

  /// Ends a step in which this member has heard from its sources.
  void end_step(member_range sources, std::size_t bytes) {
    const auto [first, last, for_all] = sources;
    const int heard = last - first - (first <= me_ && me_ < last ? 1 : 0);
    if (heard == size_ - 1) known_ = step_;

    // Rooted calls tend to come in series. Prefetching the lines of later steps doubles their rate.
    if (heard == 0 && staged_) prefetch_slot(bytes);
    if (heard == 1 && has_shadows_) __builtin_prefetch(&memory_[first != me_ ? first : last - 1].shadow_for(step_ + 4));
  }

  /// Hears from all members by way of the tree. At each level a member reads one flag line for each sibling of its own
  /// subtree, calls `combine(payloads, destination)`, and publishes that for the level above; at the top the
  /// destination is null. All members take part in every climb, so two relay flag lines a level are enough.
  template <class Combine>
  [[nodiscard]] bool climb(Combine combine) {
    for (;; ++level_, width_ *= fan_in) {
      const int first = me_ / (width_ * fan_in) * (width_ * fan_in);
      const int count = std::min(fan_in, (size_ - first + width_ - 1) / width_);
      std::array<const std::byte*, fan_in> payloads{};
      for (int i = 0; i < count; ++i) {
        const int start = first + i * width_;
        const int member = start + me_ % width_ % std::min(width_, size_ - start);
        const flag_line& c = level_ == 0 ? flag_of(member, step_) : relay_of(member, level_ - 1);
        if (i >= cursor_ && member != me_ && !arrived(c, member, step_, chain_)) {
          // A member in another call may not climb at all. Its own flag line shows that.
          if (level_ != 0) check_chain(member);
          return cursor_ = i, note_awaited({0, size_}, step_);
        }
        payloads[index(i)] = c.payload.data();
      }
      cursor_ = 0;
      flag_line* relay = width_ * fan_in < size_ ? &relay_of(me_, level_) : nullptr;
      combine(std::span{payloads.data(), index(count)}, relay != nullptr ? relay->payload.data() : nullptr);
      if (relay == nullptr) break;
      publish(*relay);
    }
    level_ = 0;
    width_ = 1;
    ++climbs_;
    known_ = step_;
    self_.note_progress();
    return true;
  }

 private:
  static constexpr std::uint64_t run_ahead = channel_memory::run_ahead;

  void publish(flag_line& c) {
    c.chain = chain_;
    c.step.store(step_, std::memory_order_release);
    if (sleepers_.load(std::memory_order_relaxed) != 0) [[unlikely]]
      wake_members();
  }

  bool arrived(const flag_line& c, int member, std::uint64_t step, std::uint64_t chain) {
    if (!has_posted(c, member, step)) return false;
    if (c.chain != chain) report_mismatch(member, step);
    ++flags_read_;
    return true;
  }

  void check_chain(int member) const {
    const flag_line& c = flag_of(member, step_);
    if (c.step.load(std::memory_order_acquire) == step_ && c.chain != chain_) report_mismatch(member, step_);
  }

  [[nodiscard]] flag_line& relay_of(int member, std::size_t level) const {
    return memory_[member].relays[level][climbs_ % 2];
  }

  bool scan(int first, int last, std::uint64_t step, std::uint64_t chain) {
    for (int member = std::max(first, cursor_); member < last; ++member) {
      if (member != me_ && !arrived(flag_of(member, step), member, step, chain))
        return cursor_ = member, note_awaited({member, last}, step);
    }
    cursor_ = 0;
    self_.note_progress();
    return true;
  }

  const std::byte* payload_of(const flag_line& c, int member) const {
    if (c.chain != chain_) report_mismatch(member, step_);
    return staged_ ? slot(member) : c.payload.data();
  }

  /// Neighbours swap their slots each time round the ring, since writing lines that one has just read is 1.8 times as
  /// fast as taking lines back from a reader. That holds only if the same lines are filled each time, so algorithms cut
  /// their data into equal pieces.
  [[nodiscard]] std::byte* slot_of(int member, std::size_t number) const {
    const int partner = member ^ static_cast<int>(number / channel_memory::slot_count % 2);
    return memory_[partner < size_ ? partner : member].slots[number % channel_memory::slot_count].data();
  }

  /// The step that all members must have posted before the next slot is free.
  [[nodiscard]] std::uint64_t& slot_free_at() { return slot_free_at_[(slot_ + 1) % channel_memory::slot_count]; }

  [[gnu::noinline]] bool make_room(std::size_t bytes) {
    const std::uint64_t step = std::max(
        step_ < known_ + run_ahead ? 0 : step_ - run_ahead / 2,
        bytes <= beside_flag_ ? 0 : std::max(slot_free_at(), step_ - std::min(step_, channel_memory::slot_count / 2)));
    if (!scan(0, size_, step, flag_of(me_, step).chain)) return false;
    known_ = step;
    return true;
  }

  void take_room(std::size_t bytes) {
    ++step_;
    staged_ = bytes > beside_flag_ && bytes != note_and_slot;
    if (bytes <= beside_flag_) return;
    slot_free_at() = step_ + 1;
    ++slot_;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void report_mismatch(int member, std::uint64_t step) const {
    const channel_diagnosis::verdict v = diagnosis().mismatch(member, known_, step);
    self_.fail(v.why, local_rank_of(v.culprit));
    self_.throw_failure(true);
  }

  const std::atomic<std::uint32_t>& sleepers_;
  bool tree_;
  bool has_shadows_;
  std::size_t beside_flag_;  // the longest payload there; with shadow flags a slot is twice as fast as a second line
  bool staged_ = false;
  int cursor_ = 0;  // where a scan that failed goes on
  int width_ = 1;   // of a subtree at `level_`
  std::size_t level_ = 0;
  std::uint64_t climbs_ = 0;
  std::uint64_t known_ = 0;
  std::uint64_t chain_ = 0;
  std::uint64_t flags_read_ = 0;
  std::size_t slot_ = 0;
  std::array<std::uint64_t, channel_memory::slot_count> slot_free_at_{};
  std::array<peer_writer, 2> writers_;
  history_writer history_;
};

}  // namespace shmwin::detail
