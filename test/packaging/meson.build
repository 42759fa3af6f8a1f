consume = find_program('./consume')
routes = ['compiler', 'pkg-config']
routes += mpi.found() and kokkos_found and not kokkos_has_cuda ? ['cmake', 'fetch-content', 'meson-wrap'] : []
# By default each route is taken in one mode.
second_modes = {'pkg-config': 'compiled', 'cmake': 'header-only', 'meson-wrap': 'compiled'}
foreach route : routes
  foreach mode : route in second_modes ? ['header-only', 'compiled'] : ['compiled']
    test('a consumer by ' + route + ', ' + mode, consume, args: [route, mode, meson.project_source_root(), meson.project_version()],
         env: {'CXX': ' '.join(cpp.cmd_array()), 'MPI_PACKAGE': mpi.found() ? mpi.name() : '',
               'KOKKOS_PREFIX': kokkos_found ? kokkos_root : '',
               'MPIEXEC': mpi.found() ? meson.project_build_root() / 'test/support/mpiexec' : ''},
         suite: mode == second_modes.get(route, '') ? 'second-mode' : 'packaging', timeout: 300)
  endforeach
endforeach
