#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include <shmwin/detail/observe/rank_slots.hpp>
#include <shmwin/statistics.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this

namespace shmwin {

struct statistics::state {
  using clock = std::chrono::steady_clock;

  struct counters {
    std::atomic<std::uint64_t> calls{0};
    std::atomic<std::uint64_t> bytes{0};
    std::atomic<std::int64_t> nanoseconds{0};
  };
  using row = std::array<counters, 2 * operation_count>;

  static std::size_t column(operation op, bool nonblocking) {
    return 2 * static_cast<std::size_t>(op) + (nonblocking ? 1 : 0);
  }

  static void clear(row& r) {
    for (counters& c : r) c.calls = c.bytes = 0, c.nanoseconds = 0;
  }

  /// Calls nest where a `fill` makes one.
  static std::array<clock::time_point, 16>& starts() {
    static thread_local std::array<clock::time_point, 16> of_open_calls;
    return of_open_calls;
  }
  static std::size_t& depth() {
    static thread_local std::size_t open_calls = 0;
    return open_calls;
  }

  detail::rank_slots<row> ranks;
};

SHMWIN_DECL statistics::statistics() : state_(std::make_unique<state>()) {}
SHMWIN_DECL statistics::~statistics() = default;

SHMWIN_DECL void statistics::begin(const event& /*e*/) {
  if (state::depth() < state::starts().size()) state::starts()[state::depth()] = state::clock::now();
  ++state::depth();
}

SHMWIN_DECL void statistics::end(const event& e) {
  state::counters& c = state_->ranks[e.world_rank][state::column(e.operation, e.nonblocking)];
  if (--state::depth() < state::starts().size())
    c.nanoseconds.fetch_add((state::clock::now() - state::starts()[state::depth()]).count(), std::memory_order_relaxed);
  c.calls.fetch_add(1, std::memory_order_relaxed);
  c.bytes.fetch_add(e.bytes, std::memory_order_relaxed);
}

SHMWIN_DECL tally statistics::of(int rank, operation op, bool nonblocking) const {
  const state::counters& c = state_->ranks[rank][state::column(op, nonblocking)];
  return {c.calls, c.bytes, static_cast<double>(c.nanoseconds) / 1e9};
}

SHMWIN_DECL void statistics::reset(int rank) { state::clear(state_->ranks[rank]); }

SHMWIN_DECL void statistics::reset() {
  state_->ranks.for_each([](int /*rank*/, state::row& r) { state::clear(r); });
}

[[gnu::cold]] SHMWIN_DECL std::string to_string(std::span<const operation_summary> operations) {
  std::array<char, 256> line{};
  std::snprintf(line.data(), line.size(), "%-16s %32s %41s %32s\n", "operation", "calls: min, mean, max",
                "bytes: min, mean, max", "seconds: min, mean, max");
  std::string table = line.data();
  for (const auto& [name, c, b, s] : operations) {
    std::snprintf(line.data(), line.size(), "%-16s %10.0f %10.1f %10.0f %13.0f %13.0f %13.0f %10.6f %10.6f %10.6f\n",
                  name.c_str(), c.min, c.mean, c.max, b.min, b.mean, b.max, s.min, s.mean, s.max);
    table += line.data();
  }
  return table;
}

}  // namespace shmwin
