#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include <shmwin/backend/thread.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/os/affinity.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>

namespace shmwin {

namespace detail {

class thread_host final : public host {
 public:
  using host::host;

  ~thread_host() override {
    if (on_finalize) on_finalize->conclude({}, true);
  }

  /// A node of one process asks only for its first.
  std::byte* map_slab(std::size_t bytes) override { return (slab_ = map_private_slab(bytes, true)).get(); }

  [[noreturn]] void abort() override {
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);
  }

  std::shared_ptr<host> subset(std::span<const int> chosen, std::uint64_t /*context*/) override {
    return std::make_shared<thread_host>(ranks.subset(chosen), config, oversubscribed);
  }

 private:
  mapping slab_;
};

}  // namespace detail

[[gnu::cold]] SHMWIN_DECL std::shared_ptr<detail::host> backend::thread::connect(const options& opts) const {
  detail::require_thread_count(threads_);
  detail::layout ranks{threads_, 0, [](int rank) { return detail::place{.thread = rank, .origin = rank}; }};
  return std::make_shared<detail::thread_host>(std::move(ranks), detail::complete(opts),
                                               detail::outnumber(detail::index(threads_), detail::cpus_for(threads_)));
}

}  // namespace shmwin
