#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <span>
#include <utility>

#include <shmwin/detail/base/part_iterator.hpp>
#include <shmwin/table.hpp>

namespace shmwin {

/// Read-only rows of any lengths, such as strings, that each node holds once. `replicate` makes one. It is move-only.
template <shareable T, backend_policy Backend>
class ragged_table {
 public:
  using value_type = std::span<const T>;                    ///< One row.
  using backend_type = Backend;                             ///< Of its communicator.
  using iterator = detail::part_iterator<ragged_table, T>;  ///< Visits the rows, in any order.

  /// Has no rows.
  ragged_table() = default;
  /// `ends[i]` is where row i ends.
  ragged_table(table<std::size_t, Backend> ends, table<T, Backend> values)
      : ends_(std::move(ends)), values_(std::move(values)) {}

  /// The number of rows.
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  /// Whether it has none.
  [[nodiscard]] bool empty() const { return ends_.empty(); }

  /// Throws usage_error if there is no such row.
  [[nodiscard]] std::span<const T> operator[](std::integral auto row) const {
    const auto i = static_cast<std::size_t>(row);
    if (i >= size()) detail::raise<usage_error>({"ragged_table::operator[]: row ", row, " is not among its ", size()});
    return flat().first(ends_[i]).subspan(i == 0 ? 0 : ends_[i - 1]);
  }

  /// All rows, back to back.
  [[nodiscard]] std::span<const T> flat() const { return values_; }

  /// At the first row.
  [[nodiscard]] iterator begin() const { return {this, 0}; }
  /// After the last.
  [[nodiscard]] iterator end() const { return {this, static_cast<std::ptrdiff_t>(size())}; }

 private:
  table<std::size_t, Backend> ends_;
  table<T, Backend> values_;
};

/// The type of the elements in a range's rows.
template <class Rows>
using row_element_t = std::ranges::range_value_t<std::ranges::range_reference_t<Rows&>>;

/// A range of ranges of shareable elements. One whose rows have a fixed length is a plain buffer instead.
template <class Rows>
concept range_of_rows =
    !buffer<Rows> && std::ranges::forward_range<Rows&> &&
    std::ranges::forward_range<std::ranges::range_reference_t<Rows&>> && shareable<row_element_t<Rows>>;

/// Copies the root's `rows` to every node; the other ranks' are ignored. Collective over the whole communicator.
template <backend_policy B, range_of_rows Rows>
[[nodiscard]] ragged_table<row_element_t<Rows>, B> replicate(const comm<B>& c, Rows&& rows, int root,
                                                             call_site site = call_site::current()) {
  using T = row_element_t<Rows>;
  const auto length_of = [](auto&& range) { return static_cast<std::size_t>(std::ranges::distance(range)); };
  const auto write_ends = [&](std::span<std::size_t> ends, std::size_t /*offset*/) {
    for (std::size_t i = 0, end = 0; auto&& row : rows) ends[i++] = end += length_of(row);
  };
  const auto write_values = [&](std::span<T> values, std::size_t /*offset*/) {
    for (T* at = values.data(); auto&& row : rows) {
      for (auto&& value : row) *at++ = value;
    }
  };
  const bool is_root = c && c.rank() == root;
  auto ends = replicate<std::size_t>(c, is_root ? length_of(rows) : 0, write_ends, root, site);
  const std::size_t total = ends.empty() ? 0 : ends.back();
  return {std::move(ends), replicate<T>(c, total, write_values, root, site)};
}

/// \cond
namespace detail {
struct a_table_is_a_contiguous_range_of_trivially_copyable_elements_or_a_range_of_such_ranges;
}  // namespace detail

// As in dispatch/detail/mistakes.hpp, these put the cause in the compiler's first line.
template <class B, class Data>
  requires(!range_of_rows<Data> && !detail::table_source<Data>)
detail::a_table_is_a_contiguous_range_of_trivially_copyable_elements_or_a_range_of_such_ranges replicate(
    const comm<B>&, Data&&, int, call_site = {}) = delete;
template <class T, class B, class... Arguments>
  requires(!shareable<T> && !backend_policy<T>)
detail::elements_must_be_trivially_copyable_and_not_const_or_pointers_or_views replicate(const comm<B>&,
                                                                                         Arguments&&...) = delete;
/// \endcond

}  // namespace shmwin
