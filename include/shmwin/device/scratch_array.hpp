#pragma once

#include <Kokkos_Core.hpp>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <shmwin/device/scratch_plan.hpp>

namespace shmwin {

/// The threads of a team share one array.
struct per_team {};

/// Each thread has an array of its own, which its vector lanes share.
struct per_thread {};

/// `per_team` or `per_thread`.
template <class Scope>
concept scratch_scope = std::same_as<Scope, per_team> || std::same_as<Scope, per_thread>;

namespace detail {

template <class T>
inline constexpr std::size_t pointer_depth = 0;
template <class T>
inline constexpr std::size_t pointer_depth<T*> = 1 + pointer_depth<T>;

}  // namespace detail

/// A local array of a team kernel. `DataType` is as for `Kokkos::View`: `double**`, `int[64]`, `float*[3]`.
/// The one object both asks for the memory and becomes the kernel's `view`, so the two cannot disagree.
template <class DataType, scratch_scope Scope = per_team>
class scratch {
 public:
  /// Unmanaged, laid out as a C array, and the same type on every execution space.
  using view =
      Kokkos::View<DataType, Kokkos::LayoutRight, Kokkos::AnonymousSpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  /// Of the elements.
  using value_type = view::non_const_value_type;
  static_assert(std::is_trivially_destructible_v<value_type>, "scratch elements are never constructed or destroyed");

  /// How many extents the constructor takes.
  static constexpr std::size_t run_time_extents = detail::pointer_depth<std::remove_all_extents_t<DataType>>;

  /// One extent for each `*` of `DataType`. One that is negative or too large is an error at the launch.
  template <std::integral... Extent>
    requires(sizeof...(Extent) == run_time_extents)
  explicit(sizeof...(Extent) != 0) scratch(Extent... extent) : extents_{static_cast<std::size_t>(extent)...} {
    (need_.multiply(extent), ...);
  }

  /// Every element starts as `value` in every team. Otherwise elements are uninitialised.
  [[nodiscard]] scratch filled(const value_type& value) const {
    scratch copy = *this;
    copy.fills_ = true;
    copy.value_ = value;
    return copy;
  }

  /// Insists on a level. Otherwise arrays go to level 0 while they fit, in the order given, and to level 1 after.
  [[nodiscard]] scratch at_level(int level) const {
    scratch copy = *this;
    copy.need_.insists = true;
    copy.need_.level = level;
    return copy;
  }

  /// For the library's own use.
  [[nodiscard]] detail::scratch_need& need() { return need_; }

  /// For the library's own use, in the kernel. True if the team must then synchronise.
  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION bool fill(const Member& team, const view& array) const {
    if (!fills_) return false;
    const auto set = [&](std::size_t i) { array.data()[i] = value_; };
    if constexpr (std::same_as<Scope, per_team>) {
      Kokkos::parallel_for(Kokkos::TeamVectorRange(team, need_.bytes / sizeof(value_type)), set);
    } else {
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, need_.bytes / sizeof(value_type)), set);
    }
    return std::same_as<Scope, per_team>;
  }

  /// For the library's own use, in the kernel. `starts` has the team's and the thread's memory on each level.
  KOKKOS_FORCEINLINE_FUNCTION view carve(const Kokkos::Array<char*, 4>& starts) const {
    constexpr int scope = std::same_as<Scope, per_thread> ? 1 : 0;
    char* const start = need_.level == 0 ? starts[scope] : starts[2 + scope];
    return view_at(reinterpret_cast<value_type*>(start + need_.offset), std::make_index_sequence<run_time_extents>{});
  }

 private:
  template <std::size_t... I>
  KOKKOS_FORCEINLINE_FUNCTION view view_at(value_type* data, std::index_sequence<I...> /*unused*/) const {
    return view(data, extents_[I]...);
  }

  Kokkos::Array<std::size_t, run_time_extents + 1> extents_;
  detail::scratch_need need_{sizeof(DataType) / sizeof(std::remove_all_extents_t<DataType>) * sizeof(value_type),
                             alignof(value_type), std::same_as<Scope, per_thread>};
  bool fills_ = false;
  value_type value_{};
};

namespace detail {

template <class T>
inline constexpr bool is_scratch = false;
template <class DataType, class Scope>
inline constexpr bool is_scratch<scratch<DataType, Scope>> = true;

}  // namespace detail

/// Any `scratch`.
template <class T>
concept scratch_array = detail::is_scratch<T>;

}  // namespace shmwin
