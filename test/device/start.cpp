// Starts Kokkos before the first test, and ends it after the last.
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#include <Kokkos_Core.hpp>

#include "catch.hpp"
#if __has_include(<catch2/reporters/catch_reporter_event_listener.hpp>)
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
using listener = Catch::EventListenerBase;
#else
using listener = Catch::TestEventListenerBase;
#endif

namespace {

struct kokkos_scope : listener {
  using listener::listener;
  void testRunStarting(const Catch::TestRunInfo& /*run*/) override { Kokkos::initialize(); }
  void testRunEnded(const Catch::TestRunStats& /*run*/) override { Kokkos::finalize(); }
};

}  // namespace

CATCH_REGISTER_LISTENER(kokkos_scope)
