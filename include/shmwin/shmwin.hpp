#pragma once

/// \mainpage
/// The namespace shmwin lists every call and type. This header has all of them but the MPI backends and Kokkos.
///
/// \namespace shmwin
/// Windows, collectives, messages and communicator scratch.
///
/// \namespace shmwin::backend
/// The tags that say where ranks run.
///
/// \namespace shmwin::growth
/// The growth policies of windows.
#include <shmwin/version.hpp>
#if __cplusplus >= 202002L  // so that its #error is the only one

#include <shmwin/backend/thread.hpp>
#include <shmwin/comm.hpp>
#include <shmwin/dispatch/alltoall.hpp>
#include <shmwin/dispatch/alltoallv.hpp>
#include <shmwin/dispatch/barrier.hpp>
#include <shmwin/dispatch/broadcast.hpp>
#include <shmwin/dispatch/detail/mistakes.hpp>
#include <shmwin/dispatch/exact_sum.hpp>
#include <shmwin/dispatch/gather.hpp>
#include <shmwin/dispatch/gatherv.hpp>
#include <shmwin/dispatch/min_max_sum.hpp>
#include <shmwin/dispatch/probe.hpp>
#include <shmwin/dispatch/recv.hpp>
#include <shmwin/dispatch/reduce.hpp>
#include <shmwin/dispatch/reduce_scatter.hpp>
#include <shmwin/dispatch/request.hpp>
#include <shmwin/dispatch/scan.hpp>
#include <shmwin/dispatch/scatter.hpp>
#include <shmwin/dispatch/scatterv.hpp>
#include <shmwin/dispatch/send.hpp>
#include <shmwin/dispatch/summarise.hpp>
#include <shmwin/dispatch/wait.hpp>
#include <shmwin/errors.hpp>
#include <shmwin/make_halo.hpp>
#include <shmwin/memory.hpp>
#include <shmwin/migration.hpp>
#include <shmwin/node_array.hpp>
#include <shmwin/ragged_table.hpp>
#include <shmwin/run.hpp>
#include <shmwin/table.hpp>
#include <shmwin/thread_group.hpp>
#include <shmwin/tracer.hpp>
#include <shmwin/window.hpp>

#endif
