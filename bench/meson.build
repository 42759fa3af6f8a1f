# Built on demand, by `./dev bench`.
if mpi.found()
  foreach name, core : {'beside_mpi': shmwin_mpi_compiled_dep, 'beside_mpi_header_only': shmwin_mpi_dep}
    executable(name, 'collectives.cpp', 'main.cpp', 'race.cpp', 'windows.cpp', 'growth.cpp',
               'messages.cpp', 'halos.cpp', 'programs.cpp',
               include_directories: [support, example_kernels], dependencies: [with_mpi, core], build_by_default: false,
               override_options: ['unity=on', 'unity_size=8'])
  endforeach
endif

executable('beside_openmp', 'openmp.cpp', dependencies: [shmwin_dep, openmp], build_by_default: false)

if kokkos_found
  source = files('kokkos.cpp')
  if kokkos_has_cuda
    source = shmwin_nvcc.process(source, extra_args: '-I' + meson.project_source_root() / 'test/support')
  endif
  executable('beside_kokkos', source, link_language: 'cpp', include_directories: support, dependencies: shmwin_kokkos_dep,
             build_by_default: false)
endif
