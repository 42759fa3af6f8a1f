#pragma once

#include <memory>

#include <shmwin/backend/policy.hpp>
#include <shmwin/detail/base/linkage.hpp>

namespace shmwin::backend {

/// Ranks are threads of this process. MPI is never called.
class thread {
 public:
  /// `threads` is the number of ranks, from 1 to 1024.
  explicit thread(int threads) : threads_(threads) {}

  /// As `backend_policy` asks.
  [[nodiscard]] SHMWIN_DECL std::shared_ptr<detail::host> connect(const options& opts) const;

 private:
  int threads_;
};

}  // namespace shmwin::backend

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/backend/thread.ipp>
#endif
