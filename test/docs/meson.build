doc_blocks = find_program('./blocks.py')
test('the programs and excerpts of the docs', doc_blocks, args: ['programs', meson.project_source_root(), cpp.cmd_array()],
     suite: 'docs', timeout: 200)

if mpi.found()
  with_kernels = kokkos_found and not kokkos_has_cuda
  source = custom_target(output: 'fragments.cpp', depfile: 'fragments.cpp.d',
                         command: [doc_blocks, 'fragments', '@OUTPUT@', meson.project_source_root(),
                                   with_kernels ? [] : 'scratch.md'])
  fragments = executable('fragments', source, override_options: ['optimization=0'],
                         dependencies: [compiled, with_kernels ? shmwin_kokkos_dep : []],
                         cpp_args: with_kernels ? '-DWITH_KOKKOS' : [])
  test('the fragments of the docs', mpiexec, args: [mpiexec_args, '-n', '2', fragments], suite: 'docs', is_parallel: false,
       env: {'OMP_NUM_THREADS': '1', 'OMP_PROC_BIND': 'false'})
endif
