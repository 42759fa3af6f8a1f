#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/memory/slabs.hpp>
#include <shmwin/detail/os/pages.hpp>
#include <shmwin/detail/os/poison.hpp>

namespace shmwin::detail {

inline constexpr std::size_t pages_per_run = 128;

/// Small blocks are cut from runs of pages this long, which begin at multiples of that.
inline std::size_t run_size() { return pages_per_run * page_size(); }

/// Tells which of the pages that small blocks share are in use. Each run begins with a count of the bytes in use on
/// each of its pages, so any member can tell when a page falls idle.
class page_runs {
  using header = std::array<std::uint32_t, pages_per_run>;

 public:
  /// In shared memory, and zero at first. The lock guards the runs' headers.
  struct shared_state {
    alignas(flag_spacing) spin_lock lock;
  };

  static constexpr std::size_t header_size = sizeof(header);
  static_assert(header_size % flag_spacing == 0);

  page_runs(const slab_table& slabs, const poison& sanitizer) : slabs_(slabs), sanitizer_(sanitizer) {}

  void attach(shared_state& state) { state_ = &state; }

  /// For a new run, whose first page is committed.
  void start(address run) const { header_of(run) = {header_size}; }

  /// For a new block. Returns the pages that it is the first to use.
  [[nodiscard]] interval occupy(address at, std::size_t bytes) const {
    const std::scoped_lock guard{state_->lock};
    return pages_where(at, bytes, [](std::uint32_t& used, std::uint32_t part) { return (used += part) == part; });
  }

  /// For a block, or the end of one, that nobody uses any more. `retire` gets the pages that it was the last to use,
  /// before another block can occupy them.
  void vacate(address at, std::size_t bytes, function_ref<void(interval)> retire) const {
    const std::scoped_lock guard{state_->lock};
    retire(pages_where(at, bytes, [](std::uint32_t& used, std::uint32_t part) { return (used -= part) == 0; }));
  }

 private:
  // Both sizes are powers of two, and masks are several times as fast as divisions.
  static address run_of(address at) { return at & ~(run_size() - 1); }

  [[nodiscard]] header& header_of(address at) const {
    std::byte* const start = slabs_.resolve(run_of(at));
    sanitizer_.lift({start, header_size});
    return *reinterpret_cast<header*>(start);
  }

  /// The pages for which `update(count, how many of the bytes lie on the page)` holds. Those are consecutive, since
  /// only the first and the last page can have other blocks.
  template <class Update>
  interval pages_where(address at, std::size_t bytes, Update update) const {
    header& counts = header_of(at);
    const std::size_t size = page_size();
    interval found;
    for (address page = at & ~(size - 1); page < at + bytes; page += size) {
      const auto part = static_cast<std::uint32_t>((interval{at, at + bytes} & interval{page, page + size}).size());
      if (update(counts[(page - run_of(at)) >> __builtin_ctzl(size)], part))
        found = {found.empty() ? page : found.begin, page + size};
    }
    return found;
  }

  const slab_table& slabs_;
  const poison& sanitizer_;
  shared_state* state_ = nullptr;
};

}  // namespace shmwin::detail
