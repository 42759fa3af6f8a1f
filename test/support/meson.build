# What the tests, examples and benchmarks are built against, and how their processes are started.
with_mpi = shmwin_dep
core_sources = files('../../packaging/core.cpp')
if mpi.found()
  core_sources += files('../../packaging/mpi.cpp')
  with_mpi = declare_dependency(dependencies: shmwin_mpi_dep, compile_args: '-DWITH_MPI')

  # The launcher of another MPI would start separate jobs of one process each.
  is_open_mpi = cpp.get_define('OPEN_MPI', prefix: '#include <mpi.h>', dependencies: shmwin_mpi_dep) != ''
  suffixed = 'mpiexec.' + (is_open_mpi ? 'openmpi' : 'mpich')
  mpi_bin = mpi.get_variable(pkgconfig: 'prefix') / 'bin'
  launchers = get_option('mpiexec') != '' ? [get_option('mpiexec')] : [mpi_bin / suffixed, mpi_bin / 'mpiexec', suffixed, 'mpiexec']
  mpiexec = find_program(launchers)
  mpiexec_args = is_open_mpi ? ['--allow-run-as-root', '--map-by', ':oversubscribe', '--bind-to', 'none'] : []
  configure_file(input: 'mpiexec.in', output: 'mpiexec',
                 configuration: {'command': ' '.join([mpiexec.full_path()] + mpiexec_args)})
endif

# Most programs share one compiled core, which has the standard library's assertions.
checked = [separately, '-D_GLIBCXX_ASSERTIONS', '-Wno-psabi']
compiled = declare_dependency(
  dependencies: with_mpi, compile_args: checked,
  link_with: static_library('checked_core', core_sources, dependencies: with_mpi, cpp_args: checked, build_by_default: false))

# Debian 12's Meson does not recognise GCC 16's version of OpenMP.
openmp = declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp')
support = include_directories('.')
