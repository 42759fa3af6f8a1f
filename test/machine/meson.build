fast_math = executable('fast_math', 'fast_math.cpp', include_directories: support, dependencies: shmwin_dep,
                       cpp_args: '-ffast-math', link_args: '-ffast-math')
test('-ffast-math', fast_math, suite: 'machine')

settings = executable('settings', 'settings.cpp', include_directories: support, dependencies: [compiled, openmp],
                      override_options: ['optimization=0'])

# name: [what the shell does first, the case, a line of the output]
cases = {
  'ulimit -s unlimited': ['ulimit -s unlimited || exit 77', 'large_locals', 'finished'],
  'values larger than the stack': ['ulimit -s 1024', 'large_values', 'finished'],
  'ulimit -d': ['ulimit -d 1000000', 'reserves_on_threads', 'finished'],
  'ulimit -f on threads': ['ulimit -f 1000000', 'reserves_on_threads', 'finished'],
  'growth under ulimit -f and -d': ['ulimit -f 100000 -d 1000000', 'grows_on_threads', 'finished'],
  'huge pages': ['[ -d /sys/kernel/mm/transparent_hugepage ] || exit 77', 'refuses_huge_pages', 'VmFlags:.* nh'],
  'OMP_PROC_BIND': ['export OMP_PROC_BIND=spread OMP_PLACES=threads', 'bound_by_openmp', 'finished'],
}
if mpi.found()
  cases += {'ulimit -f on processes': ['ulimit -f 1000000', 'reserves_on_processes', 'a file may have only .*raise ulimit -f'],
            'growth under ulimit -f on processes': ['ulimit -f 100000', 'grows_on_processes', 'finished']}
endif
foreach name, case : cases
  launcher = case[1].endswith('processes') ? [mpiexec.full_path(), mpiexec_args, '-n', '2'] : []
  test(name, expect, args: ['succeeds', case[2], 'bash', '-c', case[0] + '; exec "$@"', 'bash', launcher, settings, case[1]],
       suite: 'machine', timeout: 150, is_parallel: false)
endforeach
