unoptimised = {'include_directories': support, 'override_options': ['optimization=0']}

plugin = shared_module('plugin', 'plugin.cpp', dependencies: with_mpi, gnu_symbol_visibility: 'inlineshidden', kwargs: unoptimised)
application = executable('application', 'application.cpp', dependencies: [with_mpi, dependency('dl')], kwargs: unoptimised)
foreach name : ['plugin_is_unloaded', 'plugin_advances_requests']
  test(name, expect, args: ['succeeds', 'finished', mpiexec.full_path(), mpiexec_args, '-n', '2', application, name, plugin],
       suite: 'linking', timeout: 150, is_parallel: false)
endforeach

# Before glibc 2.34 these are in librt and libdl, which the packages do not link.
test('no library but pthread is needed', find_program('bash'), suite: 'linking',
     args: ['-c', 'symbols=$(nm -D "$0") && grep -q " U mmap" <<<"$symbols" && ! grep -E " U (shm_|dl|timer_|aio_)" <<<"$symbols"', plugin])

other_compiler = find_program(cpp.get_id() == 'gcc' ? 'clang++-22' : 'g++', required: false)
if other_compiler.found()
  foreign = custom_target(input: 'application.cpp', output: 'foreign', depfile: 'foreign.d',
                          command: [other_compiler, '-std=c++23', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@', '-ldl',
                                    '-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'test/support',
                                    run_command('pkg-config', '--cflags-only-I', '--libs-only-L', '--libs-only-l', mpi.name(), check: true).stdout().split()])
  test('two compilers in one job', expect, suite: 'linking', timeout: 150, is_parallel: false,
       args: ['succeeds', 'finished', mpiexec.full_path(), mpiexec_args, '-n', '1', application, 'types_match', ':', '-n', '1', foreign, 'types_match'])
endif

if get_option('b_sanitize') == 'none' and cpp.has_link_argument('-fsanitize=address')
  plain_half = static_library('plain_half', 'half_sanitized.cpp', cpp_args: '-DPLAIN_HALF', dependencies: shmwin_dep, kwargs: unoptimised)
  test('a sanitizer in only some files',
       executable('half_sanitized', 'half_sanitized.cpp', cpp_args: '-fsanitize=address', link_args: '-fsanitize=address',
                  link_with: plain_half, dependencies: shmwin_dep, kwargs: unoptimised),
       suite: 'linking')
endif

test('mixed modes of compilation', find_program('mix_modes'), args: [meson.project_source_root(), cpp.cmd_array()],
     suite: 'linking', timeout: 120)
