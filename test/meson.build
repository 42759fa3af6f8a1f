asan_flags = get_option('b_sanitize').contains('address') ? ['-DTEST_WITH_ASAN'] : []
test_flags = {'include_directories': support, 'cpp_args': ['-D_GLIBCXX_ASSERTIONS', '-Wno-psabi'] + asan_flags, 'override_options': ['optimization=1']}

if catch2.version().version_compare('>=3')
  catch2_main = dependency('catch2-with-main', include_type: 'system')
else
  catch2_main = declare_dependency(
    dependencies: catch2,
    link_whole: static_library('catch_main', 'support/catch_main.cpp', dependencies: catch2,
                               override_options: ['optimization=0']))
endif

# A unity build, so that Catch2 is not compiled again for each file.
sources = files('support/harness.cpp', 'support/injection.cpp', 'support/yielding.cpp', 'ranks.cpp', 'settings.cpp',
                'failure.cpp', 'unwinding.cpp', 'deadlocks.cpp', 'error_sites.cpp', 'callbacks.cpp', 'element_types.cpp',
                'windows.cpp', 'growth.cpp', 'memory.cpp', 'pages.cpp', 'retention.cpp', 'tables.cpp', 'arcane.cpp',
                'collectives.cpp', 'ragged.cpp', 'nonblocking.cpp', 'overlap.cpp', 'random_programs.cpp', 'reductions.cpp',
                'program_data.cpp', 'halos.cpp', 'grids.cpp', 'node_arrays.cpp',
                'extremes.cpp', 'trees.cpp', 'messages.cpp', 'buffering.cpp', 'random_traffic.cpp', 'observers.cpp', 'fault_sweep.cpp', 'soak.cpp',
                'cluster/fabric.cpp', 'cluster/results.cpp', 'cluster/scaling.cpp', 'cluster/mismatches.cpp',
                'mdspans.cpp', 'initial_values.cpp', 'concurrent_pushes.cpp', 'sender_progress.cpp')
sources += mpi.found() ? files('support/pinning_transport.cpp', 'registration.cpp') : []
injected = ['-Wl,--wrap=process_vm_readv,--wrap=process_vm_writev,--wrap=madvise,--wrap=getrandom,--wrap=syscall',
            '-Wl,--wrap=_Znwm,--wrap=_Znam,--export-dynamic-symbol=ucp_worker_progress']
suite = executable('suite', sources, link_args: injected, dependencies: [compiled, catch2_main],
                   kwargs: test_flags + {'override_options': ['optimization=1', 'unity=on', 'unity_size=24']})

# With MPI, the suite above chooses its backend when it runs. This part of it is header-only, on `backend::thread` itself.
sources = files('support/harness.cpp', 'support/injection.cpp', 'ranks.cpp', 'failure.cpp', 'windows.cpp', 'growth.cpp', 'tables.cpp',
                'collectives.cpp', 'ragged.cpp', 'reductions.cpp', 'extremes.cpp', 'messages.cpp', 'observers.cpp')
optimised = executable('optimised', sources, link_args: injected, dependencies: [shmwin_dep, catch2_main], build_by_default: false,
                       kwargs: test_flags + {'override_options': ['optimization=2', 'unity=on', 'unity_size=17']})
foreach threads : ['2', '5']
  test(threads + ' threads, header-only at -O2', optimised, env: {'TEST_THREADS': threads}, args: '~[.]~[processes]~[mpi]',
       suite: 'optimised', timeout: 600, is_parallel: false)
endforeach

# name: [backend, ranks in each process, node of each process]
layouts = {}
foreach threads : ['1', '2', '3', '5', '8']
  layouts += {threads + ' threads': ['threads', threads, '']}
endforeach
if mpi.found()
  layouts += {
    '1 process': ['mpi', '1', ''],
    '2 processes': ['mpi', '1,1', ''],
    '3 processes': ['mpi', '1,1,1', ''],
    '5 processes': ['mpi', '1,1,1,1,1', ''],
    'hybrid 2x2': ['hybrid', '2,2', ''],
    'hybrid 3x1': ['hybrid', '1,1,1', ''],
    'hybrid 1+3': ['hybrid', '1,3', ''],
    'MPI sees no shared memory': ['mpi', '1,1,1', ''],
    'two nodes in blocks': ['mpi', '1,1,1,1,1', '0,0,1,1,1'],
    'two nodes interleaved': ['mpi', '1,1,1,1', '0,1,0,1'],
    'three nodes of one': ['mpi', '1,1,1', '0,1,2'],
    'hybrid, two wide nodes': ['hybrid', '11,9', '0,1'],
    'hybrid, two nodes in blocks': ['hybrid', '3,3', '0,1'],
    'hybrid, two nodes interleaved': ['hybrid', '2,3,1', '0,1,0'],
  }
endif

soaked = ['8 threads', '2 processes', '5 processes', 'hybrid 1+3', 'hybrid, two nodes interleaved']

foreach name, layout : layouts
  env = {'TEST_BACKEND': layout[0], 'TEST_THREADS': layout[1], 'TEST_NODES': layout[2]}
  if name == 'MPI sees no shared memory'
    env += {'TEST_BLIND_MPI': '1'}
  endif
  processes = layout[1].split(',').length()
  filter = '~[.]' + (layout[1] == '1' ? '~[peers]' : '') + (processes == 1 ? '~[processes]' : '')
  filter += layout[0] != 'mpi' ? '~[mpi]' : ''
  if layout[2] != ''
    # With the fast boxes of its shared-memory transport, Open MPI 6.0 rc stalls under these loads. Over TCP it does not.
    env += {'SHMWIN_TRUST_MPI_NODES': '1', 'OMPI_MCA_btl_sm_fbox_max': '0'}
    filter += '~[fails]'
  endif
  if name.contains('wide')
    filter = '[wide]~[.]'
  endif
  if name in soaked
    launcher = layout[0] == 'threads' ? [] : [mpiexec.full_path(), mpiexec_args, '-n', processes.to_string()]
    test('soak on ' + name, find_program('env'), args: [launcher, suite, '[soak]'], env: env,
         suite: 'soak', timeout: 0, is_parallel: false, verbose: true)
  endif
  if layout[0] == 'threads'
    test(name, suite, args: filter, env: env, suite: 'threads', timeout: 600, is_parallel: false)
  else
    test(name, mpiexec, args: [mpiexec_args, '-n', processes.to_string(), suite, filter], env: env,
         suite: layout[2] == '' ? layout[0] : 'nodes', timeout: 600, is_parallel: false)
  endif
endforeach

foreach threads : ['16', '64', '256']
  test(threads + ' threads', suite, args: '[wide]', env: {'TEST_THREADS': threads}, suite: 'wide', timeout: 600, is_parallel: false)
endforeach

test('64 threads with many ranges', suite, args: '[many ranges]', env: {'TEST_THREADS': '64'}, suite: 'wide', timeout: 600, is_parallel: false)
test('a late rank', suite, args: '[late rank]', env: {'TEST_THREADS': '2'}, suite: 'threads', timeout: 120)
if mpi.found()
  test('a pinning transport on two nodes', mpiexec, args: [mpiexec_args, '-n', '4', suite, '[pinning]'],
       env: {'TEST_BACKEND': 'mpi', 'TEST_THREADS': '1,1,1,1', 'TEST_NODES': '0,1,0,1', 'SHMWIN_TRUST_MPI_NODES': '1'},
       suite: 'nodes', timeout: 600, is_parallel: false)
endif

test('simulated clusters', suite, args: '[cluster]', suite: 'wide', timeout: 600, is_parallel: false)

# These need a machine of their own making, or gigabytes.
cramped = find_program('support/cramped')
expect = find_program('support/expect')
foreach name : ['2 threads'] + (mpi.found() ? ['2 processes', 'hybrid 1+3'] : [])
  layout = layouts[name]
  env = {'TEST_BACKEND': layout[0], 'TEST_THREADS': layout[1]}
  command = layout[0] == 'threads' ? [suite] : [mpiexec.full_path(), mpiexec_args, '-n', '2', suite]
  foreach limit : layout[0] == 'threads' ? ['cgroup1', 'cgroup2', 'overcommit'] : ['shm', 'cgroup2']
    test(name + ', 64 MiB of ' + limit, cramped, args: [limit, command, '[' + limit + ']'], env: env,
         suite: 'cramped', timeout: 120, is_parallel: false)
  endforeach
  small_pages = env + {'TEST_SMALL_PAGES': '1'}
  test(name + ', without huge pages', cramped, env: small_pages, suite: 'cramped', timeout: 120, is_parallel: false,
       args: layout[0] == 'threads' ? ['cgroup2', command, '[cgroup2]'] : ['shm', command, '[shm]'])
  test(name + ', growth and reuse without huge pages', find_program('env'), args: [command, '[pages]'], env: small_pages,
       suite: 'cramped', timeout: 120, is_parallel: false)
  foreach file, filter : {'shmem_enabled': 'large segments lie on huge pages*', 'hpage_pmd_size': '[hpage_pmd_size]'}
    test(name + ', another ' + file, cramped, args: [file, command, filter], env: env, suite: 'cramped', timeout: 120, is_parallel: false)
  endforeach
  if layout[0] != 'hybrid'
    test(name + ', many windows', find_program('env'), args: [command, '[many windows]'], env: env,
         suite: 'cramped', timeout: 120, is_parallel: false)
  endif
  if layout[0] != 'threads'
    test(name + ', 64 MiB of shm on an old kernel', cramped, args: ['shm', command, '[shm],pushes*'],
         env: env + {'TEST_OLD_KERNEL': '1'}, suite: 'cramped', timeout: 120, is_parallel: false)
  endif
  if get_option('b_sanitize') == 'none'
    test(name + ', ulimit -v', find_program('env'), args: [command, '[ulimit]'], env: env,
         suite: 'cramped', timeout: 120, is_parallel: false)
  endif
  test(name + ', one processor', find_program('sh'),
       args: ['-c', 'exec taskset -c "$(taskset -pc $$ | grep -o "[0-9]*$")" "$@"', 'sh', command, '[random]~[.]'],
       env: env, suite: 'cramped', timeout: 300, is_parallel: false)
  test(name + ', fault sweep', expect, args: ['succeeds', 'All tests passed', command, '[sweep]'], env: env,
       suite: 'sweep', timeout: 600, is_parallel: false)
  test(name + ', gigabytes', find_program('env'), args: [command, '[gigabytes]~[across]'], env: env,
       suite: 'gigabytes', timeout: 600, is_parallel: false)
endforeach
if mpi.found()
  foreach nodes : ['0,0,0', '0,1,0']
    test('3 processes on nodes ' + nodes + ', gigabytes', mpiexec, args: [mpiexec_args, '-n', '3', suite, '[across]'],
         env: {'TEST_BACKEND': 'mpi', 'TEST_THREADS': '1,1,1', 'TEST_NODES': nodes},
         suite: 'gigabytes', timeout: 600, is_parallel: false)
  endforeach
endif
add_test_setup('quick', exclude_suites: ['gigabytes', 'soak', 'second-mode'], is_default: true)
add_test_setup('all')

check_trace = find_program('support/check_trace.py')
test('trace and statistics on threads', check_trace, args: ['4', examples['heat']], suite: 'examples', is_parallel: false)
if mpi.found()
  test('trace and statistics on two nodes', check_trace,
       args: ['6', mpiexec.full_path(), mpiexec_args, '-n', '3', examples['heat'], 'hybrid'],
       env: {'SHMWIN_PROCESSES_PER_NODE': '2'}, suite: 'examples', is_parallel: false)
endif

subdir('layers')
subdir('rejected')
subdir('machine')
if find_program('spin', required: false).found()
  subdir('models')
endif
if kokkos_found
  subdir('device')
endif
if mpi.found()
  subdir('jobs')
  subdir('linking')
endif

subdir('docs')
subdir('packaging')
