#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <map>
#include <mutex>

#include <shmwin/detail/base/bytes.hpp>

namespace shmwin::detail {

// Null unless the program has AddressSanitizer. No macro decides that, since only some of its files may be built with
// it.
[[gnu::weakref("__asan_poison_memory_region")]] static void asan_poison(const volatile void* start, std::size_t bytes);
[[gnu::weakref("__asan_unpoison_memory_region")]] static void asan_unpoison(const volatile void* start,
                                                                            std::size_t bytes);

/// Tells AddressSanitizer, if the program has it, which of a pool's bytes are free in this process.
class poison {
 public:
  static bool is_on() { return asan_poison != nullptr; }

  void apply(byte_span bytes) const {
    if (!is_on()) return;
    const std::scoped_lock guard{mutex_};
    forget(bytes, false);
    if (!bytes.empty()) poisoned_[bytes.data() + bytes.size()] = bytes.data();
    asan_poison(bytes.data(), bytes.size());
  }

  /// Only where it was applied: a stable block may span terabytes, for which there is no room for shadow memory.
  void lift(byte_span bytes) const {
    if (!is_on()) return;
    const std::scoped_lock guard{mutex_};
    forget(bytes, true);
  }

 private:
  /// Destructors poison, so this must not go through an `operator new` that may throw.
  template <class T>
  struct by_malloc {
    using value_type = T;
    by_malloc() = default;
    template <class Other>
    by_malloc(by_malloc<Other> /*other*/) {}
    static T* allocate(std::size_t count) { return static_cast<T*>(std::malloc(count * sizeof(T))); }
    static void deallocate(T* memory, std::size_t /*count*/) { std::free(memory); }
    bool operator==(const by_malloc&) const = default;
  };

  [[gnu::cold]] void forget(byte_span bytes, bool unpoisons) const {
    std::byte* const first = bytes.data();
    std::byte* const last = first + bytes.size();
    for (auto next = poisoned_.upper_bound(first); !bytes.empty() && next != poisoned_.end() && next->second < last;) {
      const auto [end, begin] = *next;
      if (begin < first) poisoned_[first] = begin;
      next->second = last;
      next = end > last ? poisoned_.end() : poisoned_.erase(next);
      std::byte* const from = std::max(begin, first);
      if (unpoisons) asan_unpoison(from, static_cast<std::size_t>(std::min(end, last) - from));
    }
  }

  mutable std::mutex mutex_;

  /// The end of each stretch, and its start.
  mutable std::map<std::byte*, std::byte*, std::less<>, by_malloc<std::pair<std::byte* const, std::byte*>>> poisoned_;
};

}  // namespace shmwin::detail
