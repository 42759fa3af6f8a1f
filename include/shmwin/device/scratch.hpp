#pragma once

#include <shmwin/version.hpp>
#if __cplusplus >= 202002L  // so that its #error is the only one

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

#include <shmwin/device/scratch_array.hpp>
#include <shmwin/device/scratch_plan.hpp>
#include <shmwin/device/team_kernel.hpp>

namespace shmwin {
namespace detail {

[[gnu::visibility("default")]] inline std::mutex launching;  // one for all libraries of a process

/// Before 4.4, Kokkos keeps the scratch of a launch in memory that other threads' launches use too.
[[nodiscard]] inline std::unique_lock<std::mutex> launch_turn() {
  return KOKKOS_VERSION < 40400 ? std::unique_lock{launching} : std::unique_lock<std::mutex>{};
}

template <class Policy>
scratch_budget budget_of(const Policy& policy, int level) {
  const auto for_team = static_cast<std::size_t>(policy.scratch_size(level, 0));
  return {static_cast<std::size_t>(Policy::scratch_size_max(level)), for_team,
          static_cast<std::size_t>(policy.scratch_size(level, 1)) - for_team};
}

/// Places the functor's arrays, and adds them to the policy. `sizes(policy)` gives the recommended and the greatest
/// team size. Throws usage_error if the kernel cannot run.
template <std::size_t Count, class Policy, class Functor, class Sizes>
void make_room(const std::string& label, Policy& policy, Functor& functor, Sizes sizes) {
  std::array<scratch_need*, Count> needs{};
  functor.scratch_arrays.list(needs.data());
  const std::array budgets{budget_of(policy, 0), budget_of(policy, 1)};

  // Host spaces settle Kokkos::AUTO when the policy is made. On a device it is settled here, for the arrays' sake.
  const bool undecided = policy.team_size() < 1;
  int threads = undecided ? std::max(sizes(policy).first, 1) : policy.team_size();
  while (undecided && threads > 1 && !scratch_plan{needs, budgets, index(threads)}.fits) threads /= 2;
  const scratch_plan plan{needs, budgets, index(threads)};
  if (!plan.fits) plan.reject(label, "its scratch does not fit");

  for (int level = 0; level < 2; ++level) {
    const scratch_budget& own = budgets[index(level)];
    const scratch_level& ours = functor.scratch_levels[level] = plan.levels[index(level)];
    policy.set_scratch_size(
        level,
        Kokkos::PerTeam(static_cast<int>(round_up(own.own_for_team, scratch_level::grain) + ours.team_request())),
        Kokkos::PerThread(static_cast<int>(round_up(own.own_for_thread, scratch_level::grain) + ours.thread_size)));
  }
  const int most = sizes(policy).second;
  if (undecided && most > 0) return policy.impl_set_team_size(index(std::min(threads, most)));
  if (threads > most)
    plan.reject(label, text({"its teams have ", threads, " threads, but this device can run at most ", most}));
}

}  // namespace detail

/// Runs `kernel(team, views...)`, or with a work tag `kernel(tag, team, views...)`, with one view for each of `arrays`.
/// Scratch that the policy already asks for is still the kernel's to take. Throws usage_error before the launch if the
/// arrays do not fit or the team cannot run. Ranks that are threads may call it at once, if the execution space
/// takes launches from any thread.
template <class... Properties, class Kernel, scratch_array... Arrays>
  requires std::is_class_v<Kernel>
void parallel_for(const std::string& label, Kokkos::TeamPolicy<Properties...> policy, const Kernel& kernel,
                  const Arrays&... arrays) {
  using policy_type = Kokkos::TeamPolicy<Properties...>;
  const std::unique_lock turn = detail::launch_turn();
  detail::team_kernel<policy_type, Kernel, Arrays...> functor{kernel, arrays...};
  detail::make_room<sizeof...(Arrays)>(label, policy, functor, [&](const policy_type& p) {
    return std::pair{p.team_size_recommended(functor, Kokkos::ParallelForTag{}),
                     p.team_size_max(functor, Kokkos::ParallelForTag{})};
  });
  if (policy.league_size() > 0) Kokkos::parallel_for(label, policy, functor);
}

/// The same for `kernel(team, total, views...)`. `result` is a variable, a view or a reducer, as in Kokkos.
template <class... Properties, class Kernel, class Result, scratch_array... Arrays>
  requires std::is_class_v<Kernel> && (!scratch_array<std::remove_cvref_t<Result>>)
void parallel_reduce(const std::string& label, Kokkos::TeamPolicy<Properties...> policy, const Kernel& kernel,
                     Result&& result, const Arrays&... arrays) {
  using policy_type = Kokkos::TeamPolicy<Properties...>;
  using total = detail::accumulated<Kernel, std::remove_cvref_t<Result>>::type;
  const std::unique_lock turn = detail::launch_turn();
  detail::reducing_team_kernel<total, policy_type, Kernel, Arrays...> functor{kernel, arrays...};
  detail::make_room<sizeof...(Arrays)>(label, policy, functor, [&](const policy_type& p) {
    return std::pair{p.team_size_recommended(functor, Kokkos::ParallelReduceTag{}),
                     p.team_size_max(functor, Kokkos::ParallelReduceTag{})};
  });
  Kokkos::parallel_reduce(label, policy, functor, std::forward<Result>(result));
}

}  // namespace shmwin

#endif
