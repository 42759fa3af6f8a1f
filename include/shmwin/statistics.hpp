#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/observer.hpp>

namespace shmwin {

/// What one rank has spent on one operation.
struct tally {
  std::uint64_t calls = 0;  ///< That have ended.
  std::uint64_t bytes = 0;  ///< The sum of `event::bytes`.
  double seconds = 0;       ///< Waiting included.
};

/// One figure over the ranks. A maximum far from the mean is imbalance.
struct spread {
  double min = 0;   ///< Of any rank.
  double mean = 0;  ///< Over all ranks.
  double max = 0;   ///< Of any rank.
};

/// What the ranks have spent on one operation.
struct operation_summary {
  std::string name;  ///< As `event::name` gives it.
  spread calls;      ///< Of `tally::calls`.
  spread bytes;      ///< Of `tally::bytes`.
  spread seconds;    ///< Of `tally::seconds`.
};

/// An observer that counts calls, bytes and time for each rank and operation. Any thread may read or reset it.
/// Ranks are counted as in the communicator that the backend started. `summarise` compares them.
class statistics : public observer {
 public:
  SHMWIN_DECL statistics();
  SHMWIN_DECL ~statistics() override;

  SHMWIN_DECL void begin(const event& e) override;
  SHMWIN_DECL void end(const event& e) override;

  /// For a rank of this process.
  [[nodiscard]] SHMWIN_DECL tally of(int rank, operation op, bool nonblocking = false) const;

  /// Sets one rank's counts to zero.
  SHMWIN_DECL void reset(int rank);

  /// Sets those of all ranks of this process to zero.
  SHMWIN_DECL void reset();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// A table with a line for each operation.
[[nodiscard]] SHMWIN_DECL std::string to_string(std::span<const operation_summary> operations);

}  // namespace shmwin

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/observe/statistics.ipp>
#endif
