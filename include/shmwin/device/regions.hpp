#pragma once

#include <shmwin/version.hpp>
#if __cplusplus >= 202002L  // so that its #error is the only one

#include <Kokkos_Core.hpp>
#include <thread>

#include <shmwin/observer.hpp>

namespace shmwin {

/// An observer that shows each call to Kokkos Tools as a region, such as "shmwin::allreduce".
/// A process has one stack of regions, so only calls on the thread that made this are shown. In `run`, that thread is
/// the process's first rank.
class kokkos_regions : public observer {
 public:
  void begin(const event& e) override {
    if (std::this_thread::get_id() == thread_) Kokkos::Profiling::pushRegion("shmwin::" + e.name());
  }

  void end(const event& /*e*/) override {
    if (std::this_thread::get_id() == thread_) Kokkos::Profiling::popRegion();
  }

 private:
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace shmwin

#endif
