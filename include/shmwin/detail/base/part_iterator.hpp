#pragma once

#include <compare>
#include <cstddef>
#include <iterator>
#include <span>

namespace shmwin::detail {

/// Visits the spans of `T`s that a `Whole` gives by `operator[]`.
template <class Whole, class T>
struct part_iterator {
  using value_type = std::span<const T>;
  using difference_type = std::ptrdiff_t;
  using iterator_category = std::random_access_iterator_tag;

  value_type operator*() const { return (*whole)[position]; }
  value_type operator[](difference_type n) const { return (*whole)[position + n]; }

  part_iterator& operator+=(difference_type n) { return position += n, *this; }
  part_iterator& operator-=(difference_type n) { return *this += -n; }
  part_iterator& operator++() { return *this += 1; }
  part_iterator& operator--() { return *this -= 1; }
  part_iterator operator++(int) { return {whole, position++}; }
  part_iterator operator--(int) { return {whole, position--}; }
  friend part_iterator operator+(part_iterator i, difference_type n) { return i += n; }
  friend part_iterator operator+(difference_type n, part_iterator i) { return i += n; }
  friend part_iterator operator-(part_iterator i, difference_type n) { return i -= n; }
  friend difference_type operator-(part_iterator a, part_iterator b) { return a.position - b.position; }
  auto operator<=>(const part_iterator&) const = default;

  const Whole* whole = nullptr;
  difference_type position = 0;
};

}  // namespace shmwin::detail
