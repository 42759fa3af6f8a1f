#pragma once

#include <atomic>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/spin_lock.hpp>

namespace shmwin::detail {

/// Which addresses of this process belong to one rank's windows, over all its communicators. Any thread may use it.
class window_index {
 public:
  enum class kind : std::uint8_t { no_window, own_segment, elsewhere };

  /// Addresses that are all of one kind.
  struct region {
    interval addresses;
    std::uint64_t shift = 0;  ///< Turns an address into a position, which is the same in every process of the node.
    kind is = kind::no_window;
  };

  /// Changes whenever a region that `find` has returned may be out of date.
  [[nodiscard]] std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }

  /// `position` is that of the slab's start. Adding a slab again changes nothing.
  void add_slab(interval slab, std::uint64_t position) { add(slabs_, {slab, position - slab.begin, kind::elsewhere}); }
  void remove_slab(interval slab) { remove(slabs_, slab); }
  void add_own(interval segment) { add(own_, {segment}); }
  void remove_own(interval segment) { remove(own_, segment); }

  /// The region around the start of `bytes`. It is an own segment only if all of them lie there.
  [[nodiscard]] region find(interval bytes) const {
    const std::scoped_lock guard{lock_};
    const auto slab = slabs_.upper_bound(bytes.begin);
    if (slab == slabs_.end() || slab->second.addresses.begin > bytes.begin) {
      return {{slab == slabs_.begin() ? 0 : std::prev(slab)->first,
               slab == slabs_.end() ? SIZE_MAX : slab->second.addresses.begin}};
    }
    const auto own = own_.upper_bound(bytes.begin);
    if (own == own_.end() || !own->second.addresses.contains(bytes)) return slab->second;
    return {own->second.addresses, slab->second.shift, kind::own_segment};
  }

  void reset_lock() { lock_.unlock(); }

 private:
  using by_end = std::map<std::size_t, region>;

  void add(by_end& regions, const region& r) {
    const std::scoped_lock guard{lock_};
    if (!r.addresses.empty()) regions.emplace(r.addresses.end, r);
    version_.store(version() + 1, std::memory_order_relaxed);
  }

  void remove(by_end& regions, interval addresses) {
    const std::scoped_lock guard{lock_};
    if (!addresses.empty()) regions.erase(addresses.end);
    version_.store(version() + 1, std::memory_order_relaxed);
  }

  mutable spin_lock lock_;
  by_end slabs_;
  by_end own_;
  std::atomic<std::uint64_t> version_{1};
};

}  // namespace shmwin::detail
