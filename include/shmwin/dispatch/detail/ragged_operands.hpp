#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/dispatch/detail/operands.hpp>

namespace shmwin::detail {

/// Throws usage_error unless `numbers` has one for each rank, none negative.
template <class Numbers>
void require_one_for_each_rank(int ranks, Numbers& numbers, const char* what) {
  const auto given = std::ranges::distance(numbers);
  if (given != ranks) raise<usage_error>({"there are ", given, " ", what, "s for ", ranks, " ranks"});
  if constexpr (std::is_signed_v<std::ranges::range_value_t<Numbers&>>) {
    for (int rank = 0; const auto n : numbers) {
      if (n < 0) raise<usage_error>({"the ", what, " for rank ", rank, " is negative: ", n});
      ++rank;
    }
  }
}

/// Finds the bytes of each rank's block, and returns the whole range. Throws usage_error if one does not lie within the
/// range.
template <is_blocks Blocks>
erased_buffer find_blocks(int ranks, Blocks& b, small_vector<byte_span>& parts) {
  constexpr bool has_offsets = integer_range<decltype(b.offsets)>;
  const auto all = span_of(b.range);
  require_one_for_each_rank(ranks, b.counts, "count");
  if constexpr (has_offsets) require_one_for_each_rank(ranks, b.offsets, "offset");
  parts.reset(index(ranks));
  auto count = std::ranges::begin(b.counts);
  std::size_t end = 0;
  const auto add = [&](std::size_t rank, std::size_t offset) {
    const auto length = static_cast<std::size_t>(*count++);
    parts[rank] = {};
    if (length == 0) return;
    if (offset > all.size() || length > all.size() - offset) {
      raise<usage_error>({"the block of rank ", rank, ", ", length, " elements at offset ", offset,
                          ", does not fit in a range of ", all.size()});
    }
    parts[rank] = bytes_of(all.subspan(offset, length));
    end = offset + length;
  };
  if constexpr (has_offsets) {
    for (std::size_t rank = 0; const auto offset : b.offsets) add(rank++, static_cast<std::size_t>(offset));
  } else {
    for (std::size_t rank = 0; rank < parts.size(); ++rank) add(rank, end);
  }
  return erased(all);
}

/// The operands of a call in which ranks send different lengths. Their blocks or parcels are listed as bytes.
template <class In, class Sink>
struct ragged_operands {
  using element = Sink::element;
  using list = small_vector<std::conditional_t<is_blocks<In>, byte_span, raw_parcel>>;
  static constexpr bool only_borrows = false;

  template <operation Kind>
  const ragged_args& erased(const comm_view& view, int root, call_site site) {
    ragged_args& a = *::new (args.data()) ragged_args{Kind, root, site, kind_of<element>};
    if (!only_root_sends(Kind) || root == view.rank) erase_input(a, view.rank_count);
    if (only_root_receives(Kind) && root != view.rank) return a;
    if constexpr (requires { requires is_blocks<decltype(Sink::out)>; }) {
      a.out = find_blocks(view.rank_count, sink.out, out_table);
      a.out_blocks = out_table;
    } else {
      a.out = detail::erased(sink.room(0));
      if constexpr (requires { sink.out; }) a.out.order = order_of(sink.out);
      if constexpr (std::invocable<Sink&, std::span<const std::size_t>>) {
        if (Kind != operation::scatterv || a.out.count == 0) a.resize = sink;
        a.resizes_by_rank = requires { sink.ends; };
      }
    }
    return a;
  }

  void erase_input(ragged_args& a, int ranks) {
    if constexpr (is_blocks<In>) {
      a.in = find_blocks(ranks, in, in_table);
      a.in_blocks = in_table;
    } else if constexpr (is_parcels<In>) {
      for (const auto& p : in) in_table.push_back(raw_parcel{p.rank, bytes_of(p.data)});
      a.parcels = in_table;
    } else {
      a.in = detail::erased(elements<element>(in), order_of(in));
    }
  }

  In in;
  Sink sink;
  list in_table = list();
  small_vector<byte_span> out_table = small_vector<byte_span>();
  value_room<ragged_args> args = value_room<ragged_args>();  ///< A request refers to them.
};

}  // namespace shmwin::detail
