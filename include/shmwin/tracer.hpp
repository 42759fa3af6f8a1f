#pragma once

#include <memory>
#include <string>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/observer.hpp>

namespace shmwin {

/// An observer that writes a timeline in the Chrome trace format, which Perfetto opens, with a track for each rank.
/// Tracers that have one file open at the same time, in any processes, write one timeline.
/// A rank keeps at most 4096 events in memory. The rest are written by `flush` and on destruction.
class tracer : public observer {
 public:
  /// Throws usage_error if the file cannot be written. With `resume`, what an earlier tracer left in it stays.
  SHMWIN_DECL explicit tracer(const std::string& path, bool resume = false);
  SHMWIN_DECL ~tracer() override;

  SHMWIN_DECL void begin(const event& e) override;
  SHMWIN_DECL void end(const event& e) override;

  /// Writes the events that the ranks have kept.
  SHMWIN_DECL void flush();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace shmwin

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/observe/tracer.ipp>
#endif
