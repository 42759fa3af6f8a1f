# Each example checks its own result, so each is a test too.
examples = {}
example_kernels = include_directories('.')
foreach name : ['heat', 'conjugate_gradients', 'lookup', 'particles'] + (kokkos_found ? ['heat_tiles'] : [])
  source = files(name + '.cpp')
  if name == 'heat_tiles' and kokkos_has_cuda
    nvcc_mpi_args = mpi.found() ? ['-DWITH_MPI', '-I' + mpi.get_variable(pkgconfig: 'includedir')] : []
    source = shmwin_nvcc.process(source, extra_args: nvcc_mpi_args)
  endif
  # The demo, which prints its time, is optimised and header-only. So is a source that goes through nvcc.
  example = executable(name, source, link_language: 'cpp', override_options: name == 'heat' ? [] : ['optimization=0'],
                       dependencies: [name == 'heat' or (name == 'heat_tiles' and kokkos_has_cuda) ? with_mpi : compiled,
                                      name == 'heat_tiles' ? shmwin_kokkos_dep : []])
  examples += {name: example}
  suite = name == 'heat_tiles' ? 'kokkos' : 'examples'
  test(name + ' on threads', example, suite: suite, is_parallel: false)
  if mpi.found()
    foreach backend : ['mpi', 'hybrid']
      test(name + ' on ' + backend, mpiexec, args: [mpiexec_args, '-n', '3', example, backend],
           suite: suite, is_parallel: false)
      test(name + ' on ' + backend + ', two nodes', mpiexec, args: [mpiexec_args, '-n', '3', example, backend],
           env: {'SHMWIN_PROCESSES_PER_NODE': '2'}, suite: suite, is_parallel: false)
    endforeach
  endif
endforeach

if mpi.found()
  adoption = executable('adoption', 'adoption.cpp', dependencies: [compiled, openmp], override_options: ['optimization=0'])
  foreach per_node : ['0', '1']
    test('adoption' + (per_node == '1' ? ', a node a process' : ''), mpiexec, args: [mpiexec_args, '-n', '3', adoption],
         env: {'SHMWIN_PROCESSES_PER_NODE': per_node, 'OMP_NUM_THREADS': '2', 'OMP_WAIT_POLICY': 'passive'},
         suite: 'examples', is_parallel: false)
  endforeach
endif

if mpi.found() and add_languages('c', 'fortran', native: false, required: false)
  shared = static_library('shared', 'from_c/shared.cpp', dependencies: compiled, override_options: ['optimization=0'])
  from_c = executable('from_c', 'from_c/main.c', 'from_c/trace.f90', link_with: shared, link_language: 'cpp',
                      link_args: '-lgfortran')
  foreach per_node : ['0', '2']
    test('C and Fortran' + (per_node == '2' ? ', two nodes' : ''), find_program('../../test/support/expect'),
         args: ['succeeds', '3 processes: the trace is 13499850', mpiexec.full_path(), mpiexec_args, '-n', '3', from_c],
         env: {'SHMWIN_PROCESSES_PER_NODE': per_node}, suite: 'examples', is_parallel: false)
  endforeach
endif
