#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/memory/footprint.hpp>
#include <shmwin/detail/sync/channel.hpp>

namespace shmwin::detail {

/// Polling this fails the ranks if, in the call that has just begun, one member would write what another uses.
///
/// Ranks that stay within their own segments cannot collide with each other, so they post their footprints and go on.
/// A rank that reaches beyond them, or whose footprint is too long to post, compares its own with all others before it
/// takes the call's first step. It knows that a member has none when that member has taken the step without posting
/// one.
///
/// That leaves the pairs of long footprints. If any of those reaches beyond its segments, all their ranks post them in
/// chunks. A rank releases `phase` 2c + 1 when it has posted chunk c, and 2c + 2 when it has read that of the others.
class overlap_check {
 public:
  overlap_check(channel& steps, const footprint& local)
      : steps_(steps), local_(local), next_(local.needs_comparison() ? 0 : steps.size()) {
    posted_footprint& posted = get_posted(steps.me());
    // Word by word: a wider load of what was just stored would wait until all earlier flags have left this core.
    const auto load_word = [](const volatile std::uint64_t& word) -> std::uint64_t { return word; };
    posted.array = load_word(local.array);
    posted.written_count = static_cast<std::uint32_t>(load_word(local.written_count));
    posted.range_count = static_cast<std::uint32_t>(local.ranges.size());
    posted.leaves_own_segments = local.leaves_own_segments;
    posted.phase.store(0, std::memory_order_relaxed);
    for (std::size_t i = 0; !local.is_long() && i < local.ranges.size(); ++i) {
      posted.ranges[i].begin = load_word(local.ranges[i].begin);
      posted.ranges[i].end = load_word(local.ranges[i].end);
    }
    posted.step.store(steps.call_step(), std::memory_order_release);
    if (local.needs_comparison()) wake_members();
  }

  bool operator()() {
    if (phase_ == 0 && !compare_short_footprints()) return false;
    return phase_ == 2 * chunk_count_ + 1 || compare_long_footprints();
  }

 private:
  using posted_footprint = channel_memory::posted_footprint;
  static constexpr std::size_t chunk_size = footprint::max_posted_ranges;

  [[nodiscard]] posted_footprint& get_posted(int member) const {
    return steps_.memory_of(member).footprint_for(steps_.call_step());
  }

  [[nodiscard]] bool has_footprint(int member) const {
    return get_posted(member).step.load(std::memory_order_acquire) == steps_.call_step();
  }

  void wake_members() const {
    if (steps_.self().sleepers().load() != 0) steps_.wake_members();
  }

  bool compare_short_footprints() {
    for (; next_ < steps_.size(); ++next_) {
      if (next_ != steps_.me() && !has_footprint(next_) && !steps_.has_entered_call(next_)) return false;
      steps_.self().note_progress();
      if (!has_footprint(next_)) continue;
      const posted_footprint& peer = get_posted(next_);
      if (peer.range_count <= chunk_size) {
        compare_chunk(next_, 0);
      } else if (local_.is_long()) {
        long_members_.push_back(next_);
        needs_chunks_ = needs_chunks_ || peer.leaves_own_segments;
      }
    }
    if (!needs_chunks_ || long_members_.size() == 1) long_members_.reset(0);
    for (const int member : long_members_)
      chunk_count_ =
          std::max(chunk_count_, static_cast<std::uint32_t>(divide_up(get_posted(member).range_count, chunk_size)));
    if (chunk_count_ != 0) post_chunk(0);
    enter_next_phase();
    return true;
  }

  [[gnu::noinline]] bool compare_long_footprints() {
    for (; phase_ <= 2 * chunk_count_; enter_next_phase()) {
      for (; index(next_) < long_members_.size(); ++next_) {
        const int member = long_members_[index(next_)];
        if (get_posted(member).phase.load(std::memory_order_acquire) < phase_) return steps_.note_not_entered(member);
        if (phase_ % 2 == 1) compare_chunk(member, phase_ / 2);
      }
      if (phase_ % 2 == 0) post_chunk(phase_ / 2);
    }
    return true;
  }

  void enter_next_phase() {
    ++phase_;
    next_ = 0;
    if (chunk_count_ == 0) return;
    get_posted(steps_.me()).phase.store(phase_, std::memory_order_release);
    steps_.self().note_progress();
    wake_members();
  }

  void post_chunk(std::size_t chunk) const {
    const interval part = interval{0, local_.ranges.size()}.part(chunk * chunk_size, chunk_size);
    std::ranges::copy(std::span{local_.ranges}.subspan(part.begin, part.size()),
                      get_posted(steps_.me()).ranges.begin());
  }

  void compare_chunk(int member, std::size_t chunk) const {
    const posted_footprint& peer = get_posted(member);
    if (member == steps_.me() || (local_.array != 0 && local_.array == peer.array)) return;
    const interval part = interval{0, peer.range_count}.part(chunk * chunk_size, chunk_size);
    for (std::size_t i = part.begin; i < part.end; ++i) {
      if (local_.collides_with(peer.ranges[i - part.begin], i < peer.written_count)) report(member);
    }
  }

  [[noreturn, gnu::cold]] void report(int member) const {
    const channel_diagnosis d = steps_.diagnosis();
    steps_.self().fail(fault::of(
        fault_kind::usage,
        text({"the buffers of ranks ", d.rank(std::min(d.me, member)), " and ", d.rank(std::max(d.me, member)),
              " overlap in a window, where one of them is an output, in ", d.own_call(),
              "; give each rank an output of its own, or let one rank of the node pass the shared array"})));
    steps_.self().throw_failure(true);
  }

  channel& steps_;
  const footprint& local_;
  int next_;  // a member, or a position in `long_members_`
  std::uint32_t phase_ = 0;
  std::uint32_t chunk_count_ = 0;
  bool needs_chunks_ = false;
  small_vector<int> long_members_;
};

[[gnu::noinline]] inline void await_overlap_check(overlap_check& check, channel& steps) {
  wait(steps.self(), steps, check);
}

inline void require_no_overlap(channel& steps, const footprint& local) {
  overlap_check check{steps, local};
  if (local.needs_comparison()) await_overlap_check(check, steps);
}

}  // namespace shmwin::detail
