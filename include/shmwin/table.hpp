#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include <shmwin/buffer.hpp>
#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/windows.hpp>

namespace shmwin {

/// A read-only contiguous range that each node holds once. `replicate` makes one. It is move-only, and stays readable
/// until the last rank of the node has destroyed it.
template <shareable T, backend_policy Backend>
class table {
 public:
  using value_type = T;          ///< Of the elements.
  using backend_type = Backend;  ///< Of its communicator.

  table() = default;
  /// For the library's own use.
  explicit table(std::unique_ptr<detail::segment_table> memory) : memory_(std::move(memory)) {}

  /// Null if it was default-constructed or moved from.
  [[nodiscard]] const T* data() const { return memory_ ? reinterpret_cast<const T*>(memory_->data()) : nullptr; }
  /// In elements.
  [[nodiscard]] std::size_t size() const { return memory_ ? memory_->size() : 0; }
  /// Whether it has no elements.
  [[nodiscard]] bool empty() const { return size() == 0; }
  /// The first element.
  [[nodiscard]] const T* begin() const { return data(); }
  /// Past the last.
  [[nodiscard]] const T* end() const { return data() + size(); }
  /// `i` is not checked.
  [[nodiscard]] const T& operator[](std::size_t i) const { return reinterpret_cast<const T*>(memory_->data())[i]; }
  /// Of a table that is not empty.
  [[nodiscard]] const T& front() const { return (*this)[0]; }
  /// The same.
  [[nodiscard]] const T& back() const { return (*this)[size() - 1]; }

 private:
  std::unique_ptr<detail::segment_table> memory_;
};

/// Writes the elements of a table that begin at an offset.
template <class Fill, class T>
concept table_filler = std::invocable<Fill&, std::span<T>, std::size_t>;

/// What the `produce` of `replicate` adds a table's elements to. They never move. A call that finds no memory throws
/// memory_error, and adds nothing.
template <shareable T>
class table_writer {
 public:
  using value_type = T;  ///< As `std::back_inserter` asks.

  /// For the library's own use.
  explicit table_writer(detail::function_ref<detail::byte_span(std::size_t)> make_room) : make_room_(make_room) {}
  table_writer(const table_writer&) = delete;
  table_writer& operator=(const table_writer&) = delete;
  ~table_writer() = default;

  /// Adds one element.
  void push_back(const T& element) { add(std::addressof(element), 1); }

  /// Adds all of a range.
  template <std::ranges::input_range Range = std::initializer_list<T>>
    requires std::convertible_to<std::ranges::range_reference_t<Range>, const T&>
  void append(Range&& elements) {
    if constexpr (detail::plain_range<Range> && std::same_as<std::ranges::range_value_t<Range>, T>) {
      if (!std::ranges::empty(elements)) add(std::ranges::data(elements), std::ranges::size(elements));
    } else {
      const std::size_t before = size_;
      try {
        for (auto&& element : elements) push_back(element);
      } catch (...) {
        size_ = before;
        throw;
      }
    }
  }

  /// How many elements it has so far.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  void add(const T* first, std::size_t count) {
    if (count > room_.size() / sizeof(T) - size_) [[unlikely]]
      room_ = make_room_(size_ + count);
    std::memcpy(room_.data() + size_ * sizeof(T), static_cast<const void*>(first), count * sizeof(T));
    size_ += count;
  }

  detail::function_ref<detail::byte_span(std::size_t)> make_room_;
  detail::byte_span room_;
  std::size_t size_ = 0;
};

/// Adds all the elements of a table to a `table_writer`.
template <class Produce, class T>
concept table_producer = requires(Produce& produce, table_writer<T>& out) { produce(out); };

namespace detail {

template <class Range>
concept table_source = buffer<Range> && shareable<element_t<Range>>;

template <class T, class B, class Fill>
table<T, B> replicate_by(const comm<B>& c, std::size_t count, Fill& fill, std::optional<int> root, call_site site) {
  const auto write = [&](std::byte* start, interval part) {
    fill(std::span<T>{reinterpret_cast<T*>(start), part.size()}, part.begin);
  };
  return table<T, B>{replicate(access::view_of(c), kind_of<T>, count, &value_initialise<T>, write, root, site)};
}

}  // namespace detail

/// Copies the root's `range` to every node; the other ranks' is ignored. Collective over the whole communicator, like
/// the forms below. If one node has no memory for the table, all ranks get a memory_error.
template <backend_policy B, detail::table_source Range>
[[nodiscard]] table<element_t<Range>, B> replicate(const comm<B>& c, const Range& range, int root,
                                                   call_site site = call_site::current()) {
  const auto bytes = [&] { return detail::bytes_of(detail::span_of(range)); };
  return table<element_t<Range>, B>{
      detail::replicate(detail::access::view_of(c), detail::kind_of<element_t<Range>>, bytes, root, site)};
}

/// The root writes the table in place, by one call of `fill(elements, 0)`. Only its `count` is used.
/// Elements start value-initialised. If `fill` throws, the other ranks get a peer_error, and all can go on.
template <shareable T, backend_policy B, table_filler<T> Fill>
[[nodiscard]] table<T, B> replicate(const comm<B>& c, std::size_t count, Fill&& fill, int root,
                                    call_site site = call_site::current()) {
  return detail::replicate_by<T>(c, count, fill, root, site);
}

/// The root writes a table whose length nobody knows beforehand, by one call of `produce(table_writer<T>&)`. No node
/// ever holds a second copy. If `produce` throws, the other ranks get a peer_error, or its memory_error, and all can go
/// on.
template <shareable T, backend_policy B, table_producer<T> Produce>
[[nodiscard]] table<T, B> replicate(const comm<B>& c, Produce&& produce, int root,
                                    call_site site = call_site::current()) {
  const auto write = [&](detail::function_ref<detail::byte_span(std::size_t)> make_room) {
    table_writer<T> out{make_room};
    produce(out);
    return out.size();
  };
  return table<T, B>{detail::replicate_produced(detail::access::view_of(c), detail::kind_of<T>, write, root, site)};
}

/// The ranks of each node write a slice each, by `fill(elements, offset)`. Nothing travels between nodes.
template <shareable T, backend_policy B, table_filler<T> Fill>
[[nodiscard]] table<T, B> replicate(const comm<B>& c, std::size_t count, Fill&& fill,
                                    call_site site = call_site::current()) {
  return detail::replicate_by<T>(c, count, fill, std::nullopt, site);
}

}  // namespace shmwin
