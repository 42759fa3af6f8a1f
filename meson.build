project('shmwin', 'cpp',
        version: '.'.join(run_command('awk', '/^#define SHMWIN_VERSION_/ { print $3 }', 'include/shmwin/version.hpp',
                                      check: true).stdout().split()),
        license: 'Apache-2.0',
        meson_version: '>=1.0.1',
        default_options: ['cpp_std=none', 'optimization=2', 'debug=false', 'warning_level=3'])

cpp = meson.get_compiler('cpp')
oldest = {'gcc': '16', 'clang': '22'}.get(cpp.get_id(), '0')
if cpp.version().version_compare('<' + oldest)
  error('shmwin needs @0@ @1@ or later, and this is @2@. Set CXX to a newer compiler.'.format(cpp.get_id(), oldest, cpp.version()))
endif
# Debian 12's Meson has no such value of cpp_std.
add_project_arguments(get_option('cpp_std') == 'none' ? '-std=c++23' : [], language: 'cpp')
fs = import('fs')
if get_option('tests').allowed()
  # Catch2's macros use __COUNTER__.
  add_project_arguments('-Wconversion', cpp.get_id() == 'clang' ? '-Wno-c2y-extensions' : [], language: 'cpp')
endif

shmwin_dep = declare_dependency(include_directories: include_directories('include'),
                                dependencies: dependency('threads'))
meson.override_dependency('shmwin', shmwin_dep)

# Meson's own dependency('mpi') misses MPICH before 1.6, and can report it found without flags until 1.10.
mpi_package = get_option('mpi_package')
mpi_args = ['-DMPICH_SKIP_MPICXX', '-DOMPI_SKIP_MPICXX']
mpi_names = mpi_package != '' ? [mpi_package] : ['mpich', 'ompi-c', 'impi']
mpi = dependency(mpi_names, method: 'pkg-config', include_type: 'system', required: get_option('mpi'))
if mpi.found()
  shmwin_mpi_dep = declare_dependency(dependencies: [shmwin_dep, mpi], compile_args: mpi_args)
  meson.override_dependency('shmwin-mpi', shmwin_mpi_dep)
endif

# The compiled mode. Its libraries are built only for a target that uses them, with that project's flags.
separately = '-DSHMWIN_SEPARATE_COMPILATION'
core_options = {'cpp_args': separately, 'build_by_default': false, 'pic': true}
shmwin_compiled_dep = declare_dependency(
  dependencies: shmwin_dep, compile_args: separately,
  link_with: static_library('shmwin', 'packaging/core.cpp', dependencies: shmwin_dep, kwargs: core_options))
meson.override_dependency('shmwin-compiled', shmwin_compiled_dep)
if mpi.found()
  shmwin_mpi_compiled_dep = declare_dependency(
    dependencies: [shmwin_compiled_dep, shmwin_mpi_dep],
    link_with: static_library('shmwin-mpi', 'packaging/mpi.cpp', dependencies: shmwin_mpi_dep, kwargs: core_options))
  meson.override_dependency('shmwin-mpi-compiled', shmwin_mpi_compiled_dep)
endif

# Meson reads only part of Kokkos's CMake package, and Debian sid's cannot be read at all. So Kokkos is found by its
# files, and what it needs from the compiler by its own configuration header.
kokkos_found = false
kokkos_prefixes = get_option('kokkos_prefix') != '' ? [get_option('kokkos_prefix')] : ['/usr/local', '/usr']
foreach prefix : get_option('kokkos').allowed() ? kokkos_prefixes : []
  foreach folder, library : {'include': 'kokkoscore', 'include/kokkos': 'kokkoscore', 'include/trilinos': 'trilinos_kokkoscore'}
    if not kokkos_found and fs.exists(prefix / folder / 'KokkosCore_config.h')
      kokkos_found = true
      kokkos_root = prefix
      kokkos_config = fs.read(prefix / folder / 'KokkosCore_config.h')
      kokkos_args = ['-isystem' + (prefix / folder)]
      kokkos_link_args = ['-l' + library, '-ldl']
      foreach lib : prefix == '/usr' ? [] : ['lib', 'lib64']
        kokkos_link_args += fs.is_dir(prefix / lib) ? ['-L' + (prefix / lib), '-Wl,-rpath,' + (prefix / lib)] : []
      endforeach
    endif
  endforeach
endforeach
get_option('kokkos').require(kokkos_found, error_message: 'Kokkos is not under ' + ' or '.join(kokkos_prefixes))
if kokkos_found
  kokkos_has_openmp = kokkos_config.contains('#define KOKKOS_ENABLE_OPENMP\n')
  kokkos_args += kokkos_has_openmp ? '-fopenmp' : []
  kokkos_link_args += kokkos_has_openmp ? '-fopenmp' : []
  kokkos_has_cuda = kokkos_config.contains('#define KOKKOS_ENABLE_CUDA\n')
  if kokkos_has_cuda
    # Meson cannot take nvcc_wrapper as its compiler, so sources with kernels go through this.
    shmwin_nvcc = generator(find_program(kokkos_root / 'bin/nvcc_wrapper'), output: '@BASENAME@.o', depfile: '@BASENAME@.d',
                            arguments: ['-std=c++20', '-O2', '-extended-lambda', get_option('nvcc_args'), kokkos_args,
                                        '-I' + meson.current_source_dir() / 'include', '@EXTRA_ARGS@',
                                        '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
    kokkos_link_args += ['-lcudart', '-lcuda']
  endif
  shmwin_kokkos_dep = declare_dependency(dependencies: shmwin_dep, compile_args: kokkos_args, link_args: kokkos_link_args)
  meson.override_dependency('shmwin-kokkos', shmwin_kokkos_dep)
endif

if not meson.is_subproject()
  subdir('packaging')
endif

if get_option('tests').allowed()
  subdir('test/support')
  subdir('docs/examples')
  subdir('bench')
  catch2 = dependency('catch2', include_type: 'system', required: get_option('tests'))
  if catch2.found()
    subdir('test')
  endif
endif
