#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace shmwin::detail {

template <class T>
inline constexpr bool has_bytewise_parts = false;

/// Whether a copy of a `T`'s bytes is a copy of it. A pair or a tuple is not trivially copyable, but only because it
/// assigns its members one by one.
template <class T>
inline constexpr bool bytewise =
    std::is_trivially_copyable_v<T> || has_bytewise_parts<std::remove_cv_t<std::remove_all_extents_t<T>>>;

template <class T>
concept tuple_like = requires { sizeof(std::tuple_size<T>); };

template <template <class...> class Tuple, class... Members>
  requires tuple_like<Tuple<Members...>> && std::is_trivially_copy_constructible_v<Tuple<Members...>>
inline constexpr bool has_bytewise_parts<Tuple<Members...>> =
    std::conjunction_v<std::bool_constant<bytewise<Members>>...>;

template <class T, std::size_t N>
inline constexpr bool has_bytewise_parts<std::array<T, N>> = bytewise<T>;

/// What stands for a C array where it would have to be assigned or returned.
template <class T>
struct assignable : std::type_identity<T> {};
template <class T, std::size_t N>
struct assignable<T[N]> : std::type_identity<std::array<typename assignable<T>::type, N>> {};  // NOLINT(*-c-arrays)

template <class T>
using assignable_t = assignable<T>::type;

}  // namespace shmwin::detail
