#pragma once

/// \file
/// The MPI backends' part of the core, for one source file of a project that defines `SHMWIN_SEPARATE_COMPILATION`.
#ifndef SHMWIN_SEPARATE_COMPILATION
#error "this header is for projects that define SHMWIN_SEPARATE_COMPILATION in all their files"
#endif

#include <shmwin/backend/mpi/entry.ipp>

/// Calling files refer to this, so that a program without this header fails to link with a name that says why.
// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this
extern "C" const char one_source_file_must_include_shmwin_backend_mpi_implementation_hpp = 0;
