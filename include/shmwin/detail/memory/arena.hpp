#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/memory/extents.hpp>
#include <shmwin/detail/memory/pool.hpp>

namespace shmwin::detail {

/// The addresses that one process hands out, for the communicators that its ranks lead on their node. It has them from
/// the slabs that it asked for, and lists them in private memory. Under its own lock.
class arena : public spin_lock {
 public:
  /// `number` is the local rank of the process's first rank.
  arena(pool& memory, int number) : memory_(memory), number_(number) {}

  /// Makes a slab available, from `offset` on.
  void adopt(const slab& s, std::size_t offset = 0) {
    source& to = source_of(s.start);
    to.pages.give(s.start + offset, s.bytes - offset);
    to.adopted += s.bytes - offset;
    memory_.accounting().reserved += s.bytes - offset;
  }

  /// A good size for the next slab. Each is as large as all before it, so that there are few. That doubling stops at
  /// the addresses that can be spared for growth, and beyond them starts again from the smallest size.
  [[nodiscard]] std::size_t next_slab_size(bool is_sparse) const {
    std::size_t bytes = is_sparse ? sparse_.adopted : backend_.adopted;
    if (const std::size_t reserved = memory_.accounting().reserved; is_sparse && spare_ != 0)
      bytes = std::min(bytes, reserved < spare_ ? spare_ - reserved : reserved - spare_);
    return round_up(std::max(bytes, std::size_t{16} << 20U), page_size());
  }

  /// The addresses for each growing segment of a window. That is all the node's memory, so that it never moves, unless
  /// the window would then take more than a 32nd of those that can be spared.
  [[nodiscard]] std::size_t room_to_grow(std::size_t members) {
    if (spare_ == 0) spare_ = std::min(addresses_to_spare(), soft_limit(RLIMIT_FSIZE));
    const std::size_t left = spare_ - std::min(spare_, memory_.accounting().reserved - sparse_.pages.total());
    return round_down(std::min(std::bit_ceil(physical_memory()), std::bit_floor(left / 32 / members)), page_size());
  }

  /// Finds `b` an address, and says whether it could. If it is `in_backend` and need not be sparse, that is in one of
  /// the backend's slabs. Throws memory_error.
  [[nodiscard]] bool place(block& b, std::size_t alignment, bool in_backend) {
    if (b.bytes == 0) return true;
    alignment = std::max(alignment, flag_spacing);
    if (b.is_paged()) {
      const std::size_t bytes = b.bytes + b.leeway();
      const address start = b.is == block::kind::whole ? take_pages(bytes, page_size(), in_backend)
                                                       : take_pages(sparse_, bytes, page_size());
      if (start == 0) return false;
      b.lead = static_cast<std::uint32_t>(round_down(mix(mix(0, start), 0) % b.leeway(), alignment));
      return b.at = start + b.lead, true;
    }
    while ((b.at = lines_for(b).take(b.bytes, alignment)) == 0) {
      if (!add_run(lines_for(b), in_backend)) return false;
    }
    return true;
  }

  /// For a block, or the end of a small one, that has no pages in use.
  void take_back(const block& b) {
    if (b.at == 0 || b.bytes == 0) return;
    b.is_paged() ? source_of(b.at).pages.give(b.at - b.lead, b.bytes + b.leeway()) : lines_for(b).give(b.at, b.bytes);
  }

  /// Takes back the addresses that a paged block does not need for its first `bytes`. It keeps its whole leeway.
  void trim(block& b, std::size_t bytes) {
    const std::size_t kept = round_up(std::max(bytes, 8 * b.leeway()), page_size());
    if (kept >= b.bytes) return;
    source_of(b.at).pages.give(b.at - b.lead + kept + b.leeway(), b.bytes - kept);
    b.bytes = kept;
  }

  /// Takes back the windows that all their ranks have let go of.
  void collect_returned() {
    for (address at = memory_.take_returned(number_); at != 0;) {
      auto& w = *reinterpret_cast<window_record*>(memory_.resolve(at));
      block own = window_record::block_for(index(w.members));
      own.at = std::exchange(at, w.next_returned);
      for (const segment_record& s : w.segments()) take_back(s.memory);
      memory_.vacate(own);
      take_back(own);
    }
  }

 private:
  struct source {
    extents pages;
    std::size_t adopted = 0;
  };

  source& source_of(address at) { return node_space::is_sparse(at) ? sparse_ : backend_; }
  extents& lines_for(const block& b) { return b.is == block::kind::record ? record_lines_ : lines_; }

  address take_pages(std::size_t bytes, std::size_t alignment, bool in_backend) {
    const address at = take_pages(backend_, bytes, alignment);
    return at != 0 || in_backend ? at : take_pages(sparse_, bytes, alignment);
  }

  /// Null if there are none, even when the runs that hold no block have given up their addresses.
  address take_pages(source& from, std::size_t bytes, std::size_t alignment) {
    if (const address at = from.pages.take(bytes, alignment)) return at;
    for (extents* lines : {&lines_, &record_lines_}) {
      while (const address at = lines->take(run_size() - page_runs::header_size, flag_spacing)) {
        const address run = at - page_runs::header_size;
        memory_.retire({run, run + page_size()}, kept_pages::anywhere);
        source_of(run).pages.give(run, run_size());
      }
    }
    return from.pages.take(bytes, alignment);
  }

  /// A run's header keeps its lines from merging with those of the run before.
  bool add_run(extents& lines, bool in_backend) {
    const address run = take_pages(run_size(), run_size(), in_backend);
    if (run == 0) return false;
    try {
      memory_.start_run(run);
    } catch (const memory_error&) {
      source_of(run).pages.give(run, run_size());
      throw;
    }
    lines.give(run + page_runs::header_size, run_size() - page_runs::header_size);
    return true;
  }

  pool& memory_;
  const int number_;
  source backend_;
  source sparse_;
  extents lines_;
  extents record_lines_;
  std::size_t spare_ = 0;
};

}  // namespace shmwin::detail
