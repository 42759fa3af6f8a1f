#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <ranges>
#include <source_location>
#include <type_traits>

#include <shmwin/detail/base/bytewise.hpp>

namespace shmwin::detail {

template <class Pointer>
concept mutable_pointer = std::is_pointer_v<Pointer> && !std::is_const_v<std::remove_pointer_t<Pointer>>;

/// A class that gives write access although it is const does not hold the elements.
template <class T>
concept shallow_const = requires(const T& t) {
  { t.data() } -> mutable_pointer;
} || requires(const T& t) {
  { t.operator->() } -> mutable_pointer;
};

/// The handles of the standard library and of Kokkos that are neither ranges nor iterators.
template <class T>
concept known_handle = requires(const T& t) { t.data_handle(); }  // mdspan
                       ||
                       requires(const T& t) {
                         t.data();
                         typename T::memory_space;
                       }  // Kokkos::View
                       || requires(const T& t) { T::from_address(t.address()); }  // coroutine_handle
                       ||
                       requires(const T& t) {
                         t.load();
                         T::required_alignment;
                       }  // atomic_ref
                       || requires(const T& t) { t.category().default_error_condition(0); }  // error_code
                       ||
                       requires(const T& t) {
                         t.hash_code();
                         t.name();
                       }  // type_index
                       || std::is_same_v<T, std::source_location>;

/// Whether a `T` refers to memory outside itself, by an address that means nothing in another process. C++ cannot look
/// into a class of the program's own, so this knows pointers, views, iterators, other handles by their members, and
/// what the standard wraps them in.
template <class T>
inline constexpr bool borrows_memory =
    std::is_pointer_v<T> || std::is_member_function_pointer_v<T> || std::is_reference_v<T> ||
    std::ranges::enable_borrowed_range<T> || std::ranges::enable_view<T> || std::input_iterator<T> ||
    !std::is_same_v<std::unwrap_reference_t<T>, T> || shallow_const<T> || known_handle<T>;

template <class T>
concept self_contained = !borrows_memory<std::remove_cv_t<T>>;

template <class T>
  requires std::is_array_v<T>
inline constexpr bool borrows_memory<T> = !self_contained<std::remove_extent_t<T>>;

/// A pair, a tuple, an optional, a variant or an atomic.
template <class T>
concept holds_its_arguments = tuple_like<T> || requires(T t) { t.has_value(); } || requires(T t) {
  t.valueless_by_exception();
} || (requires(T t) { t.is_lock_free(); } && !known_handle<T>);

template <template <class...> class Holder, class... Held>
  requires holds_its_arguments<Holder<Held...>>
inline constexpr bool borrows_memory<Holder<Held...>> = !(self_contained<Held> && ...);

template <class T, std::size_t N>
inline constexpr bool borrows_memory<std::array<T, N>> = !self_contained<T>;
template <class T>
inline constexpr bool borrows_memory<std::initializer_list<T>> = true;

}  // namespace shmwin::detail
