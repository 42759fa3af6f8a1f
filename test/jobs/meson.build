jobs = executable('jobs', 'jobs.cpp', '../support/yielding.cpp', link_args: '-Wl,--export-dynamic-symbol=ucp_worker_progress',
                  dependencies: compiled, kwargs: test_flags)

# name: [processes, outcome, a line of the output]
foreach name, job : {
  'alive_at_finalize': ['2', 'succeeds', 'caught .*MPI was finalised'],
  'mixed_with_mpi': ['2', 'succeeds', 'finished'],
  'many_communicators': ['2', 'succeeds', 'finished'],
  'threads_after_plain_init': ['2', 'succeeds', 'caught .*3 ranks in one process need MPI_THREAD_MULTIPLE'],
  'thread_level_of_mpi': ['2', 'succeeds', 'finished'],
  'splits_across_nodes': ['6', 'succeeds', 'finished'],
  'retries_on_own_communicator': ['2', 'succeeds', 'finished'],
  'peer_finalises': ['2', 'succeeds', 'caught .*rank 0 called barrier.*rank 1 has .*finalised MPI'],
  'adopted_requests': ['2', 'succeeds', 'rank 1 never received the message of 8 bytes from source 0 with tag 77'],
  'message_lost_across_nodes': ['2', 'fails', 'rank 1 never received .* source 0 with tag 8'],
  'other_node_finalises': ['2', 'fails', 'rank 0 called barrier.*rank 1 has .*finalised MPI'],
  'other_node_is_late': ['2', 'fails', 'timeout after 300 ms: rank 0 waited in barrier .* for rank 1'],
  'other_node_has_finished': ['2', 'fails', 'rank 0 waited in recv.rank 1, tag 2.*that rank has finished'],
  'other_node_finishes_later': ['2', 'fails', 'rank 0 waited in recv.rank 1, tag 2.*that rank has finished'],
  'waits_for_unwound_rank': ['2', 'succeeds', 'caught .*rank 1 failed: an exception destroyed its communicator'],
  'mpi_reports_an_error': ['2', 'fails', 'rank 1 failed: MPI_Isend failed'],
  'killed_while_growing': ['2', 'fails', 'killing rank 1'],
  'throw_on_two_nodes': ['4', 'fails', 'rank 3 failed: negative density'],
  'nodes_disagree': ['4', 'fails', 'its length: rank 0 called allreduce.int x 1, sum. at jobs.cpp.*rank 2 .*int x 2'],
  'one_node_has_a_bad_root': ['4', 'fails', 'root 9 is not among'],
}
  test(name, expect, args: [job[1], job[2], mpiexec.full_path(), mpiexec_args, '-n', job[0], jobs, name],
       suite: 'jobs', timeout: 150, is_parallel: false)
endforeach

between_nodes = executable('between_nodes', 'between_nodes.cpp', '../support/yielding.cpp', dependencies: compiled,
                           link_args: '-Wl,--export-dynamic-symbol=ucp_worker_progress', kwargs: test_flags)

# name: [numbers of nodes, outcome, a line of the output]
foreach name, job : {
  'lengths_differ': [['2', '3', '9'], 'fails', 'collective 1 differs in its length'],
  'nobody_sends': [['2', '9'], 'fails', 'collective 1 differs in its root'],
  'nobody_waits': [['2', '3'], 'fails', 'collective 1 differs in its root: rank . called broadcast'],
  'root_calls_more': [['3'], 'fails', 'rank 0 called broadcast.* as collective 3, but rank . has destroyed'],
  'root_runs_ahead_of_an_exception': [['2'], 'succeeds', 'finished'],
  'receives_in_a_ring': [['3'], 'fails', 'deadlock: .*rank 2 called recv.rank 0'],
  'receives_from_one_that_left': [['3'], 'fails', 'rank 0 waited in recv.rank 2.*that rank has finished'],
  'receives_too_often_from_one_that_is_in_mpi': [['4'], 'fails', 'rank 1 waited in recv.rank 3.*that rank has finished'],
  'receives_from_a_silent_one_in_mpi': [['4'], 'fails', 'rank 1 waited in recv.rank 3.*that rank has finished'],
  'exchanges_with_a_silent_one_in_mpi': [['4'], 'fails', 'rank 1 waited in exchange.*rank 3, but that rank has finished'],
  'meet_crosswise': [['2', '3'], 'fails', 'failed: deadlock: these ranks wait for each other: .*barrier'],
  'meets_crosswise_on_one_node': [['2'], 'fails', 'barrier at .*: deadlock: these ranks wait for each other|^shmwin: deadlock: these'],
  'sums_to_one_that_is_in_mpi': [['3'], 'fails', 'called reduce.*rank 2 has destroyed its communicator'],
}
  foreach nodes : job[0]
    test(name + ' on ' + nodes + ' nodes', expect, suite: 'jobs', timeout: 150, is_parallel: false,
         args: [job[1], job[2], mpiexec.full_path(), mpiexec_args, '-n', nodes, between_nodes, name, nodes])
  endforeach
endforeach

communicators = executable('communicators', 'communicators.cpp', '../support/yielding.cpp', dependencies: compiled,
                           link_args: '-Wl,--export-dynamic-symbol=ucp_worker_progress', kwargs: test_flags)

# [case, processes, nodes, outcome, a line of the output]. Open MPI has more contexts than a test has memory for.
foreach job : [
  ['many_live', '2', '1', 'succeeds', 'finished'],
  ['many_live', '2', '2', 'succeeds', 'finished'],
  ['native_handles', '2', '1', 'succeeds', 'finished'],
  ['native_handles', '4', '2', 'succeeds', 'finished'],
  ['one_rank_asks_for_a_handle', '2', '1', 'succeeds', 'finished'],
  ['one_rank_asks_for_a_handle', '2', '2', 'fails', 'called barrier.*for the first native_handle'],
] + (is_open_mpi ? [] : [
  ['contexts_run_out', '2', '1', 'succeeds', 'split at .*MPI has no context .* limit is 2048.*MPI_Comm_create_group failed: .*MPI error'],
  ['contexts_run_out', '2', '2', 'succeeds', 'split at .*MPI has no context .* limit is 2048.*MPI_Comm_create_group failed: .*MPI error'],
])
  test(job[0] + ' on ' + job[2] + ' nodes', expect, suite: 'jobs', timeout: 150, is_parallel: false,
       args: [job[3], job[4], mpiexec.full_path(), mpiexec_args, '-n', job[1], communicators, job[0], job[1], job[2]])
endforeach

mpi_library = executable('mpi_library', 'mpi_library.cpp', '../support/yielding.cpp', dependencies: compiled,
                         link_args: ['-no-pie', '-Wl,--export-dynamic-symbol=ucp_worker_progress'], kwargs: test_flags)

foreach name : ['windows_lie_in_mpi_memory', 'committed_windows_are_not_kept', 'attribute_callbacks_use_communicators',
                'threads_make_communicators_at_once', 'errors_keep_the_text_of_mpi', 'sends_complete_in_mpi',
                'hundreds_of_halos_have_few_tags', 'tags_run_out']
  test(name, expect, args: ['succeeds', 'finished', mpiexec.full_path(), mpiexec_args, '-n', '2', mpi_library, name],
       suite: 'jobs', timeout: 150, is_parallel: false)
endforeach
test('private_shm_is_another_node', cramped, suite: 'jobs', timeout: 150, is_parallel: false,
     args: ['shm', expect.full_path(), 'succeeds', 'finished', mpiexec.full_path(), mpiexec_args, '-n', '3', mpi_library,
            'private_shm_is_another_node'])

imbalanced = executable('imbalanced', 'imbalanced.cpp', '../support/yielding.cpp', dependencies: compiled,
                        link_args: '-Wl,--export-dynamic-symbol=ucp_worker_progress', kwargs: test_flags)
imbalanced_job = [mpiexec_args, '-n', '5', imbalanced]
test('an imbalanced program on three nodes', mpiexec, args: imbalanced_job, suite: 'jobs', timeout: 150, is_parallel: false)
test('soak of an imbalanced program', mpiexec, args: imbalanced_job, suite: 'soak', timeout: 0, is_parallel: false, verbose: true)

endings = executable('endings', 'endings.cpp', dependencies: compiled, kwargs: test_flags + {'override_options': ['optimization=0']})

foreach name, job : {
  'exit_while_peer_is_in_mpi': ['fails', 'a rank called exit.3. inside run'],
  'exit_with_zero': ['fails', 'a rank called exit.0. inside run'],
  'exit_while_other_node_waits': ['fails', 'a rank called exit.3. inside run'],
  'throw_while_peer_is_in_mpi': ['fails', 'rank 0 failed: no input file'],
  'exit_on_a_second_thread': ['fails', 'a rank called exit.3. inside run'],
  'exit_after_run': ['fails', 'a process exits with status 3'],
  'child_exits': ['succeeds', 'finished'],
  'static_outlives_mpi': ['succeeds', 'the table ends with 7'],
  'finalize_inside_run': ['succeeds', 'finished'],
}
  test(name, expect, args: [job, mpiexec.full_path(), mpiexec_args, '-n', '2', endings, name],
       suite: 'jobs', timeout: 150, is_parallel: false)
endforeach
