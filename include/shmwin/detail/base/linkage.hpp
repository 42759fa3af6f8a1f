#pragma once

// The core's entry points are declared with SHMWIN_DECL, and defined in .ipp files. Header-only, each header includes
// its .ipp file. With SHMWIN_SEPARATE_COMPILATION only <shmwin/implementation.hpp> does.
//
// The two modes give one symbol different kinds, so a linker refuses to mix them, and prints its name.
// NOLINTBEGIN(misc-definitions-in-headers): the definitions are weak
extern "C" {
#ifdef SHMWIN_SEPARATE_COMPILATION
#define SHMWIN_DECL
[[gnu::weak, gnu::visibility("hidden")]] char shmwin_separate_compilation_must_be_defined_in_all_files_or_in_none;

/// A program that lacks the core fails to link with this name.
extern const char one_source_file_must_include_shmwin_implementation_hpp;
[[gnu::used]] static const void* const shmwin_needs_core = &one_source_file_must_include_shmwin_implementation_hpp;
#else
#define SHMWIN_DECL inline
[[gnu::weak,
  gnu::visibility("hidden")]] __thread char shmwin_separate_compilation_must_be_defined_in_all_files_or_in_none;
#endif
}
// NOLINTEND(misc-definitions-in-headers)
