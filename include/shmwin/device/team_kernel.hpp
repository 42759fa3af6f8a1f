#pragma once

#include <Kokkos_Core.hpp>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <shmwin/device/scratch_array.hpp>
#include <shmwin/device/scratch_plan.hpp>

// The functor that Kokkos runs: it carves the arrays out of the team's scratch, and calls the user's kernel with them.
namespace shmwin::detail {

/// A tuple that device code can use.
template <class... Arrays>
struct array_list {
  void list(scratch_need** /*needs*/) {}

  template <class Member, class Call, class... Views>
  KOKKOS_FORCEINLINE_FUNCTION void apply(const Member& team, const Kokkos::Array<char*, 4>& /*starts*/, bool filled,
                                         const Call& call, const Views&... views) const {
    if (filled) team.team_barrier();
    call(views...);
  }
};

template <class First, class... Rest>
struct array_list<First, Rest...> {
  explicit array_list(const First& f, const Rest&... r) : first(f), rest{r...} {}

  void list(scratch_need** needs) {
    *needs = &first.need();
    rest.list(needs + 1);
  }

  template <class Member, class Call, class... Views>
  KOKKOS_FORCEINLINE_FUNCTION void apply(const Member& team, const Kokkos::Array<char*, 4>& starts, bool filled,
                                         const Call& call, const Views&... views) const {
    const typename First::view array = first.carve(starts);
    rest.apply(team, starts, first.fill(team, array) || filled, call, views..., array);
  }

  First first;
  array_list<Rest...> rest;
};

/// It derives from the kernel, so that Kokkos finds a reducing functor's `init`, `join` and `final`.
template <class Policy, class Kernel, class... Arrays>
class team_kernel : public Kernel {
 public:
  using member = Policy::member_type;

  explicit team_kernel(const Kernel& kernel, const Arrays&... given) : Kernel(kernel), scratch_arrays{given...} {}

  /// `total` is the accumulator, if it reduces.
  template <class... Total>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const member& team, Total&&... total) const {
    with_arrays<sizeof...(Total) != 0>(
        team, [&](const auto&... views) { static_cast<const Kernel&>(*this)(team, total..., views...); });
  }

  template <std::same_as<typename Policy::work_tag> Tag, class... Total>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Tag& tag, const member& team, Total&&... total) const {
    with_arrays<sizeof...(Total) != 0>(
        team, [&](const auto&... views) { static_cast<const Kernel&>(*this)(tag, team, total..., views...); });
  }

  array_list<Arrays...> scratch_arrays;
  Kokkos::Array<scratch_level, 2> scratch_levels{};

 private:
  /// One request a level, cut up here, since the padding of Kokkos's own cutting differs between its versions.
  template <bool Reduces, class Call>
  KOKKOS_FORCEINLINE_FUNCTION void with_arrays(const member& team, const Call& call) const {
    Kokkos::Array<char*, 4> starts{};
    for (int level = 0; level < 2; ++level) {
      const scratch_level& l = scratch_levels[level];
      const std::size_t bytes =
          l.team_size + l.alignment - scratch_level::grain + l.thread_size * static_cast<std::size_t>(team.team_size());
      if (bytes == 0) continue;
      char* const given = static_cast<char*>(team.team_scratch(level).get_shmem(bytes));
      starts[2 * level] = given + ((0 - reinterpret_cast<std::uintptr_t>(given)) & (l.alignment - 1));
      starts[2 * level + 1] =
          starts[2 * level] + l.team_size + l.thread_size * static_cast<std::size_t>(team.team_rank());
    }
    scratch_arrays.apply(team, starts, false, call);

    // On a GPU one block of a reduction runs several teams in the same scratch, and Kokkos puts no barrier between
    // them.
    if constexpr (Reduces && sizeof...(Arrays) != 0) team.team_barrier();
  }
};

/// What a kernel accumulates: as the functor says, or as the reducer or view holds, or the result's own type.
template <class Kernel, class Result>
struct accumulated {
  using type = Result;
};
template <class Kernel, class Result>
  requires requires { typename Kernel::value_type; }
struct accumulated<Kernel, Result> {
  using type = Kernel::value_type;
};
template <class Kernel, class Result>
  requires(!requires { typename Kernel::value_type; } &&
           (Kokkos::is_view<Result>::value || requires { typename Result::reducer; }))
struct accumulated<Kernel, Result> {
  using type = Result::value_type;
};

template <class Total, class Policy, class Kernel, class... Arrays>
struct reducing_team_kernel : team_kernel<Policy, Kernel, Arrays...> {
  using value_type = Total;
  using team_kernel<Policy, Kernel, Arrays...>::team_kernel;
};

}  // namespace shmwin::detail
