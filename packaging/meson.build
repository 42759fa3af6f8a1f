# What `meson install` installs. Paths in it are relative to the files themselves, so the tree can be moved.
install_subdir('../include/shmwin', install_dir: get_option('includedir'))
install_data('../LICENSE', install_dir: get_option('datadir') / 'licenses/shmwin')

install_data('core.cpp', 'mpi.cpp', install_dir: get_option('datadir') / 'cmake/shmwin')

up = []
foreach folder : get_option('datadir').split('/')
  up += '..'
endforeach
includedir = '/'.join(up) / get_option('includedir')
common = {'version': meson.project_version(), 'requires': '', 'cflags': '', 'libs': '', 'sources': '',
          'includedir_from_pkgconfig': '..' / includedir, 'includedir_from_cmake': '../..' / includedir}

cmake_dir = get_option('datadir') / 'cmake/shmwin'
install_data('shmwinTargets.cmake', install_dir: cmake_dir)
foreach file : ['shmwinConfig.cmake', 'shmwinConfigVersion.cmake']
  configure_file(input: file + '.in', output: file, configuration: common, format: 'cmake@', install_dir: cmake_dir)
endforeach

absent_mpi = mpi_package != '' ? mpi_package : 'mpi'
packages = {
  'shmwin': {'description': 'Shared-memory windows, collectives and messages, on threads',
             'cflags': '-I${includedir} -pthread', 'libs': '-pthread'},
  'shmwin-mpi': {'description': 'shmwin on MPI processes', 'cflags': ' '.join(mpi_args),
                 'requires': 'shmwin ' + (mpi.found() ? mpi.name() : absent_mpi)},
  'shmwin-compiled': {'description': 'shmwin with its core compiled once', 'requires': 'shmwin', 'cflags': separately,
                      'sources': '${sourcedir}/core.cpp'},
  'shmwin-mpi-compiled': {'description': 'shmwin on MPI processes, with its core compiled once',
                          'requires': 'shmwin-compiled shmwin-mpi', 'sources': '${sourcedir}/core.cpp ${sourcedir}/mpi.cpp'},
}
# Kokkos has no pkg-config file to refer to, so this one names the Kokkos that was found here.
if kokkos_found
  packages += {'shmwin-kokkos': {'description': 'shmwin team scratch and views for Kokkos', 'requires': 'shmwin',
                                 'cflags': ' '.join(kokkos_args), 'libs': ' '.join(kokkos_link_args)}}
endif
foreach name, package : packages
  configure_file(input: 'shmwin.pc.in', output: name + '.pc', configuration: common + package + {'name': name},
                 install_dir: get_option('datadir') / 'pkgconfig')
endforeach
