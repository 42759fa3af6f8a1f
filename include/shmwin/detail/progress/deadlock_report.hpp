#pragma once

#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/wait_record.hpp>

namespace shmwin::detail {

/// "recv at ring.cpp:12" for "recv(rank 1, tag 0) at ring.cpp:12"
[[gnu::cold]] inline std::string without_arguments(std::string_view call) {
  std::string rest;
  int depth = 0;
  for (const char c : call) {
    depth += c == '(' ? 1 : 0;
    if (depth == 0) rest += c;
    depth -= c == ')' ? 1 : 0;
  }
  return rest;
}

/// "ranks 0 to 5, 8 called recv at ring.cpp:12; rank 6 called ..."
[[gnu::cold]] inline std::string calls_by_line(const rank_state& self, rank_set left,
                                               std::span<const wait_state> states) {
  std::string list;
  for (int first = 0; first < self.local_size(); ++first) {
    if (!left.contains(first)) continue;
    const std::string call = without_arguments(states[index(first)].call.data());
    const auto is_alike = [&](int local_rank) {
      return local_rank < self.local_size() && left.contains(local_rank) &&
             without_arguments(states[index(local_rank)].call.data()) == call;
    };
    std::string ranks;
    for (int local_rank = first; local_rank < self.local_size(); ++local_rank) {
      if (!is_alike(local_rank)) continue;
      ranks += text({ranks.empty() ? "" : ", ", self.rank_at(local_rank)});
      const int start = local_rank;
      for (left.erase(local_rank);
           is_alike(local_rank + 1) && self.rank_at(local_rank + 1) == self.rank_at(local_rank) + 1;)
        left.erase(++local_rank);
      if (local_rank != start) ranks += text({" to ", self.rank_at(local_rank)});
    }
    list += text({list.empty() ? "" : "; ", contains(ranks, " ") ? "ranks " : "rank ", ranks, " called ", call});
  }
  return list;
}

/// Each stuck rank's call and line. Where there are too many for one message, those at one line are named together.
[[gnu::cold]] inline std::string describe_stuck(const rank_state& self, const rank_set& stuck,
                                                std::span<const wait_state> states) {
  constexpr std::size_t longest = 800;
  std::string list;
  for (int local_rank = 0; local_rank < self.local_size() && list.size() <= longest; ++local_rank) {
    if (stuck.contains(local_rank))
      list += text({list.empty() ? "" : "; ", "rank ", self.rank_at(local_rank), " called ",
                    states[index(local_rank)].call.data()});
  }
  return list.size() <= longest ? list : calls_by_line(self, stuck, states);
}

[[gnu::cold]] inline fault certain_deadlock(const std::string& calls) {
  return fault::of(fault_kind::mismatch, text({"deadlock: these ranks wait for each other: ", calls}));
}

/// Prints nothing if the rank's last such message was the same.
[[gnu::cold]] inline void print_possible_deadlock(rank_state& self, const std::string& calls) {
  const std::uint64_t hash = label{calls}.hash;
  if (self.printed_cycle.exchange(hash) == hash) return;
  std::fprintf(stderr,
               "shmwin: possible deadlock: these ranks wait for each other on different communicators, and "
               "go on waiting in case another thread calls one: %s\n",
               calls.c_str());
}

}  // namespace shmwin::detail
