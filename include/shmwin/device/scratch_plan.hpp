#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

// Where a kernel's arrays go. This is arithmetic alone, and knows nothing of Kokkos.
namespace shmwin::detail {

/// What one array asks for, and then where it is.
struct scratch_need {
  static constexpr std::size_t absurd = std::size_t{1} << 48U;  ///< No sum of such sizes overflows.

  template <std::integral Extent>
  void multiply(Extent extent) {
    if constexpr (std::signed_integral<Extent>) negative = negative || extent < 0;
    if (__builtin_mul_overflow(bytes, static_cast<std::size_t>(extent), &bytes) || bytes > absurd) bytes = absurd;
  }

  std::size_t bytes;
  std::size_t alignment;
  bool for_each_thread;
  bool negative = false;
  bool insists = false;
  int level = 0;
  std::size_t offset = 0;
};

/// The arrays on one level: the team's, and after them each thread's.
struct scratch_level {
  /// Kokkos aligns a level to this, and keeps that for the kernel's own requests if ours is a multiple of it.
  static constexpr std::size_t grain = 8;

  /// Returns the array's offset.
  std::size_t add(const scratch_need& need) {
    std::size_t& end = need.for_each_thread ? thread_end : team_end;
    const std::size_t offset = round_up(end, need.alignment);
    end = offset + need.bytes;
    alignment = std::max(alignment, need.alignment);
    if (need.for_each_thread) thread_alignment = std::max(thread_alignment, need.alignment);
    team_size = round_up(team_end, thread_alignment);
    thread_size = round_up(thread_end, thread_alignment);
    return offset;
  }

  /// With room to align the start.
  [[nodiscard]] std::size_t team_request() const { return team_size + alignment - grain; }

  std::size_t team_end = 0;
  std::size_t thread_end = 0;
  std::size_t team_size = 0;
  std::size_t thread_size = 0;
  std::size_t alignment = grain;
  std::size_t thread_alignment = grain;
};

/// What a level holds, and what the kernel has asked of it for itself.
struct scratch_budget {
  std::size_t limit;
  std::size_t own_for_team;
  std::size_t own_for_thread;
};

class scratch_plan {
 public:
  /// Gives each of `needs` a level and an offset. Those that insist on a level are placed first.
  scratch_plan(std::span<scratch_need* const> needs, const std::array<scratch_budget, 2>& budgets, std::size_t threads)
      : needs_(needs), budgets_(budgets), threads_(threads) {
    for (const bool insisting : {true, false}) {
      for (scratch_need* need : needs) {
        if (need->insists != insisting) continue;
        if (!insisting) need->level = fits_with(*need, 0) ? 0 : 1;
        const bool valid = !need->negative && (need->level == 0 || need->level == 1);
        if (valid) need->offset = levels[index(need->level)].add(*need);
        fits = fits && valid;
      }
    }
    fits = fits && bytes_on(levels[0], 0) <= budgets[0].limit && bytes_on(levels[1], 1) <= budgets[1].limit;
  }

  /// Throws usage_error, with every array's bytes and the limits.
  [[noreturn, gnu::cold]] void reject(const std::string& label, const std::string& why) const {
    std::string message = text({"kernel \"", label, "\": ", why});
    for (std::size_t i = 0; i < needs_.size(); ++i) {
      const scratch_need& need = *needs_[i];
      std::string size = need.bytes == scratch_need::absurd ? "extents that overflow" : text({need.bytes, " bytes"});
      if (need.negative) size = "a negative extent";
      message += text({"; array ", i + 1, " has ", size, need.for_each_thread ? " per thread" : " per team",
                       need.insists ? " and insists on level " : " on level ", need.level});
    }
    for (std::size_t level = 0; level < 2; ++level) {
      message += text({"; level ", level, " would hold ", bytes_on(levels[level], level), " bytes for a team of ",
                       threads_, ", and its limit is ", budgets_[level].limit});
    }
    raise<usage_error>({message});
  }

  std::array<scratch_level, 2> levels{};
  bool fits = true;

 private:
  [[nodiscard]] std::size_t bytes_on(const scratch_level& l, std::size_t level) const {
    const scratch_budget& b = budgets_[level];
    return round_up(b.own_for_team, scratch_level::grain) + l.team_request() +
           threads_ * (round_up(b.own_for_thread, scratch_level::grain) + l.thread_size);
  }

  [[nodiscard]] bool fits_with(const scratch_need& need, std::size_t level) const {
    scratch_level trial = levels[level];
    trial.add(need);
    return bytes_on(trial, level) <= budgets_[level].limit;
  }

  std::span<scratch_need* const> needs_;
  std::array<scratch_budget, 2> budgets_;
  std::size_t threads_;
};

}  // namespace shmwin::detail
