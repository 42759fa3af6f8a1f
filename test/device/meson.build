sources = files('start.cpp', 'scratch.cpp', 'views.cpp')
if kokkos_has_cuda
  sources = shmwin_nvcc.process(sources, extra_args: '-I' + meson.project_source_root() / 'test/support')
endif
device = executable('device', sources, link_language: 'cpp', dependencies: [shmwin_kokkos_dep, catch2_main, kokkos_has_cuda ? [] : compiled],
                    link_args: '-Wl,--wrap=_ZN6Kokkos5fenceEv', include_directories: support, override_options: ['optimization=1', 'unity=on'])
test('team scratch and views', device, suite: 'kokkos', timeout: 300, is_parallel: false,
     env: {'OMP_NUM_THREADS': '2', 'OMP_PROC_BIND': 'false', 'OMP_WAIT_POLICY': 'passive',
           'TEST_TEAM_SIZE': kokkos_has_openmp ? '2' : '1'})
