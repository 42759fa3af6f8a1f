#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytewise.hpp>
#include <shmwin/detail/base/value_room.hpp>

// A hash of a value that is the same in every process, whatever its padding bytes hold.
namespace shmwin::detail {

inline std::uint64_t hash_bytes(std::uint64_t hash, const void* start, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += sizeof hash) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(start) + offset, std::min(sizeof word, size - offset));
    hash = mix(hash + 1, word);
  }
  return hash;
}

/// Returns 1 as a constant expression, unless the byte of a `T` at `offset` is padding.
template <class T>
constexpr int probe_byte(std::size_t offset) {
  using bytes = std::array<unsigned char, sizeof(T)>;
  return std::bit_cast<bytes>(std::bit_cast<T>(bytes{}))[offset] + 1;
}

template <class T, std::size_t Offset>
concept has_value_byte = requires { typename std::integral_constant<int, probe_byte<T>(Offset)>; };

inline constexpr std::size_t max_probed_size = 512;

/// The compiler can tell the padding of `T` in a constant expression: it is a literal type without unions.
template <class T>
concept has_known_padding = sizeof(T) <= max_probed_size && has_value_byte<T, 0>;

template <class T, std::size_t... Offsets>
std::uint64_t hash_value_bytes(std::uint64_t hash, const T& value, std::index_sequence<Offsets...> /*offsets*/) {
  constexpr std::array<bool, sizeof(T)> is_value{has_value_byte<T, Offsets>...};
  std::array<unsigned char, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), static_cast<const void*>(&value), sizeof(T));
  for (std::size_t i = 0; i < sizeof(T); ++i) bytes[i] = is_value[i] ? bytes[i] : 0;
  return hash_bytes(hash, bytes.data(), sizeof(T));
}

/// The same for any type that is not a union, where the compiler can clear its padding.
template <class T>
std::uint64_t hash_without_padding(std::uint64_t hash, [[maybe_unused]] const T& value) {
#if __has_builtin(__builtin_clear_padding) && !defined(__CUDACC__)
  // A short aggregate gets here because it holds a union, whose inactive bytes are unspecified.
  if constexpr (!std::is_union_v<T> && (!std::is_aggregate_v<T> || sizeof(T) > max_probed_size)) {
    value_room<T> copy;
    std::memcpy(copy.data(), static_cast<const void*>(&value), sizeof(T));
    __builtin_clear_padding(reinterpret_cast<T*>(copy.data()));
    return hash_bytes(hash, copy.data(), sizeof(T));
  }
#endif
  return hash;
}

/// Folds `value` into `hash`, leaving out any part whose value cannot be told from its other bytes. With `IsPortable`
/// the result is the same with every compiler; without it, fewer parts are left out.
template <bool IsPortable, class T>
std::uint64_t hash_value(std::uint64_t hash, const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return hash_bytes(hash, &value, std::numeric_limits<T>::digits == 64 ? 10 : sizeof(T));  // x87's has padding
  } else if constexpr (requires { value.has_value() && (*value, true); }) {
    return value.has_value() ? hash_value<IsPortable>(mix(hash, 1), *value) : mix(hash, 2);
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    return visit([&](const auto& held) { return hash_value<IsPortable>(mix(hash, value.index()), held); }, value);
  } else if constexpr (std::has_unique_object_representations_v<T>) {
    return hash_bytes(hash, &value, sizeof(T));
  } else if constexpr (std::is_array_v<T> || requires {
                         requires std::is_same_v<T, std::array<typename T::value_type, std::tuple_size<T>{}()>>;
                       }) {
    for (const auto& element : value) hash = hash_value<IsPortable>(hash, element);
    return hash;
  } else if constexpr (has_bytewise_parts<T>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((hash = hash_value<IsPortable>(hash, get<I>(value))), ...);
      return hash;
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (requires {
                         requires sizeof(T) == 2 * sizeof(value.real());
                         value.imag();
                       }) {
    return hash_value<IsPortable>(hash_value<IsPortable>(hash, value.real()), value.imag());
  } else if constexpr (has_known_padding<T>) {
    return hash_value_bytes(hash, value, std::make_index_sequence<sizeof(T)>{});
  } else {
    return IsPortable ? hash : hash_without_padding(hash, value);
  }
}

}  // namespace shmwin::detail
