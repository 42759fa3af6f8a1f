#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <shmwin/detail/base/bool_array.hpp>
#include <shmwin/detail/base/part_iterator.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin {

/// One stretch of elements for each rank, back to back in rank order.
template <class T>
class ragged {
 public:
  using storage = detail::contiguous_vector<T>;       ///< A `std::vector`, or for `bool` a contiguous stand-in.
  using iterator = detail::part_iterator<ragged, T>;  ///< Visits the ranks' spans.

  /// Has no ranks.
  ragged() = default;

  /// `ends[r]` is where the elements of rank r end.
  ragged(storage values, std::vector<std::size_t> ends) : values_(std::move(values)), ends_(std::move(ends)) {}

  /// The number of ranks.
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  /// Whether it has no ranks, as on a rank that is not the root.
  [[nodiscard]] bool empty() const { return ends_.empty(); }

  /// The elements of one rank. Throws usage_error if there is no such rank.
  [[nodiscard]] std::span<T> operator[](std::integral auto rank) { return part(std::span<T>{values_}, rank); }
  /// The same, read-only.
  [[nodiscard]] std::span<const T> operator[](std::integral auto rank) const {
    return part(std::span<const T>{values_}, rank);
  }

  /// All elements, as a `std::vector`.
  [[nodiscard]] const storage& flat() const& { return values_; }
  /// The same, moved out.
  [[nodiscard]] storage flat() && { return ends_.clear(), std::move(values_); }

  /// At rank 0.
  [[nodiscard]] iterator begin() const { return {this, 0}; }
  /// After the last rank.
  [[nodiscard]] iterator end() const { return {this, static_cast<std::ptrdiff_t>(size())}; }

 private:
  template <class Element>
  [[nodiscard]] std::span<Element> part(std::span<Element> all, auto rank) const {
    const auto r = static_cast<std::size_t>(rank);
    if (r >= size())
      detail::raise<usage_error>({"ragged::operator[]: rank ", rank, " is not among the ", size(), " of this result"});
    return all.first(ends_[r]).subspan(r == 0 ? 0 : ends_[r - 1]);
  }

  storage values_;
  std::vector<std::size_t> ends_;
};

}  // namespace shmwin
