#pragma once

/// \file
/// The core. A project that defines `SHMWIN_SEPARATE_COMPILATION` includes this in one of its source files.
#ifndef SHMWIN_SEPARATE_COMPILATION
#error "this header is for projects that define SHMWIN_SEPARATE_COMPILATION in all their files"
#endif

#include <shmwin/backend/thread.ipp>
#include <shmwin/detail/entry/collectives.ipp>
#include <shmwin/detail/entry/comm.ipp>
#include <shmwin/detail/entry/halos.ipp>
#include <shmwin/detail/entry/messages.ipp>
#include <shmwin/detail/entry/requests.ipp>
#include <shmwin/detail/entry/windows.ipp>
#include <shmwin/detail/observe/statistics.ipp>
#include <shmwin/detail/observe/tracer.ipp>

/// Calling files refer to this, so that a program without this header fails to link with a name that says why.
// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this
extern "C" const char one_source_file_must_include_shmwin_implementation_hpp = 0;
