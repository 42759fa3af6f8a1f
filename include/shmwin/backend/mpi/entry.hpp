#pragma once

#include <memory>

#include <shmwin/backend/mpi/mpi_header.hpp>
#include <shmwin/backend/policy.hpp>
#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/detail/erased/request_core.hpp>
#include <shmwin/operation.hpp>

namespace shmwin::detail::mpi {

/// `is_whole_process` says that the process has no other rank than this one, ever.
SHMWIN_DECL std::shared_ptr<host> connect(MPI_Comm processes, int threads, const options& opts, bool is_whole_process);

SHMWIN_DECL MPI_Comm native_handle(const comm_view* view, call_site site);
SHMWIN_DECL request_core adopt(const comm_view* view, MPI_Request own, call_site site);

#ifdef SHMWIN_SEPARATE_COMPILATION
/// A program that lacks the MPI backends' part of the core fails to link with this name.
extern "C" const char one_source_file_must_include_shmwin_backend_mpi_implementation_hpp;
[[gnu::used]] static const void* const needs_core = &one_source_file_must_include_shmwin_backend_mpi_implementation_hpp;
#endif

}  // namespace shmwin::detail::mpi

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/backend/mpi/entry.ipp>
#endif
