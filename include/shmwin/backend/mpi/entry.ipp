#pragma once

#include <memory>

#include <shmwin/backend/mpi/adopted_request.hpp>
#include <shmwin/backend/mpi/entry.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/backend/mpi/process_host.hpp>
#include <shmwin/detail/collective/perform.hpp>
#include <shmwin/detail/collective/split.hpp>
#include <shmwin/detail/message/request_handle.hpp>

namespace shmwin::detail::mpi {

SHMWIN_DECL std::shared_ptr<host> connect(MPI_Comm processes, int threads, const options& opts, bool is_whole_process) {
  return process_host::connect(processes, threads, opts, is_whole_process);
}

SHMWIN_DECL MPI_Comm native_handle(const comm_view* view, call_site site) try {
  const comm_state& comm = state_of(view);
  auto& home = static_cast<process_host&>(*comm.owner.shared->home);
  if (MPI_Comm made = home.native_handle(comm.on_node); made != MPI_COMM_NULL) return made;

  // A barrier first, so that a rank which makes another call is named, where MPI would wait for it for ever.
  static constexpr label purpose{"for the first native_handle()"};
  call what = comm.call_of(operation::barrier, site);
  what.reduction = &purpose;
  MPI_Comm made = MPI_COMM_NULL;
  perform(comm, what, [&] {
    comm.wait(barrier_once_entered(comm));
    const blocking_section section = enter_blocking_section(comm, home.blocking_lock);
    try {
      made = home.make_native_handle(comm.on_node);
    } catch (const memory_error&) {
      throw agreed_fault{fault::current()};
    }
  });
  return made;
} catch (const error&) {
  rethrow_from("native_handle", site);
}

SHMWIN_DECL request_core adopt(const comm_view* view, MPI_Request own, call_site site) try {
  const comm_state& comm = state_of(view);
  comm.self().check();
  runtime::start(MPI_THREAD_SERIALIZED);
  return request_of(comm.owner, std::make_unique<adopted>(comm.self(), own, site));
} catch (const error&) {
  rethrow_from("adopt", site);
}

}  // namespace shmwin::detail::mpi
