#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <string>
#include <string_view>

#include <shmwin/backend/mpi/calls.hpp>

// What lets several shared libraries of one process use shmwin, each with a copy of its code and its variables.
namespace shmwin::detail::mpi {

// Before glibc 2.34 these are in libdl. They are weak, since only a process that loads plugins needs them.
[[gnu::weakref("dladdr")]] static int find_library(const void* address, Dl_info* found);
[[gnu::weakref("dlopen")]] static void* open_library(const char* name, int mode);

/// Keeps the library that `code` lies in mapped after a `dlclose`, since MPI calls it when it is finalised.
[[gnu::cold]] inline void keep_loaded(const void* code) {
  Dl_info library{};
  if (find_library != nullptr && open_library != nullptr && find_library(code, &library) != 0)
    open_library(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/// Libraries with hidden symbols cannot find each other's objects by name, so they ask through MPI. The first library
/// stores its object as an attribute of `MPI_COMM_SELF`, which duplicates inherit. A later one duplicates
/// `MPI_COMM_SELF`, writes its question and a return address into the duplicate's name, and frees it. MPI then calls
/// the first library's delete function, which reads the name and stores the answer.
class library_lookup {
 public:
  /// `kind` has at most 40 characters, and differs between objects whose layouts may. Null if there is none yet.
  [[gnu::cold]] static void* ask(const std::string& kind) {
    void* answer = nullptr;
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    std::snprintf(name.data(), name.size(), "%s %p", kind.c_str(), static_cast<void*>(&answer));
    MPI_Comm question = MPI_COMM_NULL;
    SHMWIN_MPI(MPI_Comm_dup, MPI_COMM_SELF, &question);
    SHMWIN_MPI(MPI_Comm_set_name, question, name.data());
    SHMWIN_MPI(MPI_Comm_free, &question);
    return answer;
  }

  /// For the delete function of the attribute, when `comm` is not `MPI_COMM_SELF`.
  [[gnu::cold]] static void answer(MPI_Comm comm, const std::string& kind, void* object) {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = 0;
    void* place = nullptr;
    if (MPI_Comm_get_name(comm, name.data(), &length) == MPI_SUCCESS &&
        std::string_view{name.data()}.starts_with(kind + " ") && std::sscanf(&name[kind.size()], " %p", &place) == 1)
      *static_cast<void**>(place) = object;
  }
};

}  // namespace shmwin::detail::mpi
