# For FetchContent and add_subdirectory. Installing and testing go through Meson.
cmake_minimum_required(VERSION 4.4)
project(shmwin LANGUAGES CXX)

include(packaging/shmwinTargets.cmake)
shmwin_add_core("${CMAKE_CURRENT_SOURCE_DIR}/include")
shmwin_add_mpi()
shmwin_add_kokkos()
