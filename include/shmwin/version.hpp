#pragma once

/// \file
/// The release, as macros.

#if __cplusplus < 202002L
#error "shmwin needs C++20: compile with -std=c++20 or later"
#endif

// NOLINTBEGIN(modernize-macro-to-enum): programs test these in #if. The build files read them too.
#define SHMWIN_VERSION_MAJOR 0  ///< The release's first number.
#define SHMWIN_VERSION_MINOR 2  ///< Its second.
#define SHMWIN_VERSION_PATCH 0  ///< Its third.
// NOLINTEND(modernize-macro-to-enum)

/// The release as one number, for comparing: 10203 is 1.2.3.
#define SHMWIN_VERSION (SHMWIN_VERSION_MAJOR * 10000 + SHMWIN_VERSION_MINOR * 100 + SHMWIN_VERSION_PATCH)
