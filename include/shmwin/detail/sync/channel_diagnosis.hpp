#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include <shmwin/detail/base/fault.hpp>
#include <shmwin/detail/sync/call_report.hpp>
#include <shmwin/detail/sync/channel_memory.hpp>

namespace shmwin::detail {

/// Puts into words why a member cannot go on along a channel, from the members' flag lines and histories.
/// It reads nothing that their owners can overwrite before this member has posted again.
struct channel_diagnosis {
  struct verdict {
    fault why;
    int culprit;
  };

  /// The chains of this member and of `other` were equal at step `agreed`, and differ at `step`.
  [[nodiscard, gnu::cold]] verdict mismatch(int other, std::uint64_t agreed, std::uint64_t step) const {
    const auto chain = [&](int member, std::uint64_t s) { return of(member).flag_for(s).chain; };
    std::uint64_t first = agreed + 1;
    while (first < step && chain(me, first) == chain(other, first)) ++first;
    const call_report mine = of(me).log.report(first);
    const call_report theirs = of(other).log.report(first);
    if (mine.refused != theirs.refused) {
      const int refuser = mine.refused ? me : other;
      return {fault::of(fault_kind::usage, of(refuser).log.refusal.data()), refuser};
    }
    std::uint64_t number = calls;
    for (std::uint64_t later = first + 1; later <= call_step; ++later)
      number -= of(me).log.call_begins_at(later) ? 1U : 0U;
    return {fault::of(fault_kind::mismatch, describe_mismatch(number, rank(me), mine, rank(other), theirs)), me};
  }

  /// Who has not posted `step`, and what they last called. `missing` names those of other nodes.
  [[nodiscard, gnu::cold]] std::string wait(std::uint64_t step, std::string missing) const {
    const std::uint64_t oldest = step - std::min(step, channel_memory::run_ahead + 1);

    for (int member = 0; index(member) < ranks.size(); ++member) {
      std::uint64_t posted = 0;
      for (const flag_line& c : of(member).flags) posted = std::max(posted, c.step.load(std::memory_order_acquire));
      if (posted >= step) continue;
      missing += text({missing.empty() ? "" : "; ", "rank ", rank(member)});
      while (posted > oldest && !of(member).log.call_begins_at(posted)) --posted;
      if (posted > oldest) missing += text({", which last called ", of(member).log.report(posted).describe()});
    }
    return text({"rank ", rank(me), " waited in ", own_call(), " for ",
                 missing.empty() ? "its node's leader, which waits for another node" : missing.c_str()});
  }

  [[nodiscard]] channel_memory& of(int member) const { return memory[index(member)]; }
  [[nodiscard]] int rank(int member) const { return ranks[index(member)]; }
  [[nodiscard]] std::string own_call() const { return of(me).log.report(call_step).describe(); }

  std::span<channel_memory> memory;
  std::span<const int> ranks;
  int me;
  std::uint64_t calls;      ///< How many calls this member has begun.
  std::uint64_t call_step;  ///< The first step of the latest call.
};

}  // namespace shmwin::detail
