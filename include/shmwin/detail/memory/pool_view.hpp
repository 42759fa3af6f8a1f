#pragma once

#include <cstdint>

#include <shmwin/detail/memory/pool.hpp>

namespace shmwin::detail {

/// The part of a pool that all members of a communicator's node have mapped.
struct pool_view {
  [[nodiscard]] bool has(const slab& s) const {
    const std::size_t i = memory->space.slabs.index_of(s);
    return first->contains(i) || own->contains(i);
  }

  /// Null unless `bytes` lies there.
  [[nodiscard]] address locate(byte_span bytes) const {
    const slab* const s = memory->space.slabs.around(bytes);
    return s != nullptr && has(*s) ? s->start + static_cast<address>(bytes.data() - s->data) : 0;
  }

  /// There, or else in this process.
  [[nodiscard]] address address_of(byte_span bytes) const {
    const address at = locate(bytes);
    return at != 0 ? at : reinterpret_cast<std::uintptr_t>(bytes.data());
  }

  /// Null if `at` is private to another process.
  [[nodiscard]] std::byte* resolve(address at, bool from_this_process) const {
    if ((at & pooled) != 0) return memory->update_sanitizer(), memory->resolve(at);
    return from_this_process ? reinterpret_cast<std::byte*>(at) : nullptr;
  }

  const pool* memory;
  const slab_set* own;    ///< What the communicator's members have mapped together.
  const slab_set* first;  ///< The same for all ranks that the backend started.
};

}  // namespace shmwin::detail
