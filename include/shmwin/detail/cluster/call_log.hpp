#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <shmwin/detail/base/fault.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/sync/call_report.hpp>

namespace shmwin::detail {

/// A rank's latest calls on a communicator that spans nodes, back to one that all ranks are known to have made. Two
/// ranks that differ find the first such call in both their logs. Any thread may use it.
class call_log {
 public:
  /// After so many calls in which a rank may hear from nobody, all wait for each other. That bounds this log, and the
  /// data that waits in MPI for a slow receiver.
  static constexpr std::size_t run_ahead = 128;

  /// What another rank needs for a comparison. The chains beyond `count` need not travel.
  struct digest {
    int rank;
    std::uint64_t about;  ///< The number of the call in `report`, or 0.
    call_report report;
    std::uint64_t first;  ///< The number of the call with the first chain. Calls are numbered from 1.
    std::size_t count;
    std::array<std::uint64_t, run_ahead + 1> chains;

    [[nodiscard]] std::size_t bytes() const { return sizeof *this - (chains.size() - count) * sizeof chains[0]; }
  };

  call_log(int rank, std::uint64_t context) : rank_(rank), chain_(mix(0, context)) {}

  /// A hash of all calls so far. For the thread that makes them.
  [[nodiscard]] std::uint64_t chain() const { return chain_; }

  /// `refusal` says why `c` is refused, if it is. Returns whether the ranks must now wait for each other.
  [[nodiscard]] bool record(const call& c, const char* refusal) {
    const std::scoped_lock guard{lock_};
    if (std::exchange(all_hear_, true)) {
      first_ += entries_.size();
      entries_.reset(0);
    }
    chain_ = mix(chain_, c.signature());
    entries_.push_back({chain_, call_report{c}});
    if (c.refused) refusal_ = refusal;
    const bool may_run_ahead = has_root(c.kind) || c.kind == operation::inclusive_scan ||
                               c.kind == operation::exclusive_scan || c.kind == operation::replicate;
    all_hear_ = !may_run_ahead || entries_.size() > run_ahead;
    return may_run_ahead && all_hear_;
  }

  /// With the report of that call, or else of the latest.
  [[nodiscard, gnu::cold]] digest digest_about(std::uint64_t number) const {
    const std::scoped_lock guard{lock_};
    digest d{rank_, number != 0 ? number : end() - 1, {}, first_, entries_.size(), {}};
    if (d.about != 0) d.report = at(d.about).report;
    for (std::size_t i = 0; i < d.count; ++i) d.chains[i] = entries_[i].chain;
    return d;
  }

  /// The number of the first call that both ranks have made and that differs, or 0.
  [[nodiscard, gnu::cold]] std::uint64_t first_difference(const digest& theirs) const {
    const std::scoped_lock guard{lock_};
    for (std::uint64_t n = std::max(first_, theirs.first); n < std::min(end(), theirs.first + theirs.count); ++n) {
      if (at(n).chain != theirs.chains[n - theirs.first]) return n;
    }
    return 0;
  }

  /// The error for that call. Nothing if there is none, or if the other rank can say it better.
  [[nodiscard, gnu::cold]] std::optional<fault> verdict(const digest& theirs) const {
    const std::uint64_t number = first_difference(theirs);
    if (number == 0) return {};
    const std::scoped_lock guard{lock_};
    const call_report& mine = at(number).report;
    if (theirs.about != number || (theirs.report.refused && !mine.refused)) return {};
    if (mine.refused && !theirs.report.refused) return fault::of(fault_kind::usage, refusal_);
    return fault::of(fault_kind::mismatch, describe_mismatch(number, rank_, mine, theirs.rank, theirs.report));
  }

  /// For ranks that have made their last calls: the error if this one has made the same as the other, and then more.
  [[nodiscard, gnu::cold]] std::optional<fault> surplus_over(const digest& theirs) const {
    if (first_difference(theirs) != 0) return {};
    const std::scoped_lock guard{lock_};
    const std::uint64_t number = std::max(first_, theirs.first + theirs.count);
    if (number >= end()) return {};
    return fault::of(fault_kind::mismatch,
                     text({"rank ", rank_, " called ", at(number).report.describe(), " as collective ", number,
                           ", but rank ", theirs.rank, " has destroyed its communicator"}));
  }

 private:
  struct entry {
    std::uint64_t chain;
    call_report report;
  };

  [[nodiscard]] const entry& at(std::uint64_t number) const { return entries_[number - first_]; }
  [[nodiscard]] std::uint64_t end() const { return first_ + entries_.size(); }

  const int rank_;
  std::uint64_t chain_;
  mutable spin_lock lock_;
  bool all_hear_ = false;  // the latest call ends only when all ranks have entered it
  std::uint64_t first_ = 1;
  small_vector<entry> entries_;
  std::string refusal_;
};

}  // namespace shmwin::detail
