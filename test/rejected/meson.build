check_syntax = cpp.cmd_array() + ['-std=c++23', '-fsyntax-only', '-I' + meson.project_source_root() / 'include']
# Only the front end has templates, so the core need not be parsed each time.
mistakes = [check_syntax, separately, files('mistakes.cpp')]
test('no mistake', expect, args: ['succeeds', '', mistakes], suite: 'rejected', timeout: 120)

# mistake: what the compiler's message must say
foreach name, reason : {
  'all_of_growable': 'only growth::fixed keeps its segments back to back',
  'stable_without_maximum': 'no matching .*growth::stable',
  'window_of_strings': 'must be trivially copyable',
  'window_of_pointers': 'a pointer means nothing in another process',
  'not_a_policy': 'next_capacity',
  'write_to_const_window': 'read-only|const value',
  'const_output': 'an output is written',
  'temporary_output': 'a temporary would lose the result',
}
  test(name, expect, args: ['fails', reason, mistakes, '-D' + name],
       suite: 'rejected', timeout: 120)
endforeach

# For the likeliest mistakes it must say so in its first lines.
first_lines = ['bash', '-o', 'pipefail', '-c', '"$@" 2>&1 | sed -n 1,10p', 'bash']
foreach name, reason : {
  'append_to_fixed': 'growth_fixed_cannot_grow',
  'resize_fixed': 'growth_fixed_cannot_grow',
  'push_to_geometric': 'push_needs_growth_stable',
  'pointer_as_buffer': 'a_pointer_has_no_length',
  'mpi_style_arguments': 'a_pointer_has_no_length',
  'list_as_buffer': 'a_buffer_is_a_contiguous_range',
  'made_of_strings': 'must_be_trivially_copyable',
  'buffer_of_views': 'pointers_or_views_mean_nothing',
  'made_of_spans': 'or_pointers_or_views',
  'operation_without_operator': 'lacks_the_operator',
  'table_of_pointers': 'a_table_is_a_contiguous_range',
  'fill_of_strings': 'must_be_trivially_copyable',
  'span_to_resize': 'must_be_contiguous_and_resizable',
  'comm_by_value': 'must_take_one_comm_by_reference',
  'mpi_without_its_header': 'needs #include <shmwin/backend/mpi.hpp>',
}
  test(name, expect, args: ['fails', reason, first_lines, mistakes, '-D' + name],
       suite: 'rejected', timeout: 120)
endforeach

headers = []
foreach header : ['shmwin', 'backend/mpi', 'backend/hybrid', 'device/scratch', 'device/view', 'device/regions']
  headers += ['-include', 'shmwin/' + header + '.hpp']
endforeach
test('an older standard gets one error', find_program('bash'), suite: 'rejected',
     args: ['-c', '[[ $("$@" 2>&1 | grep "error:") =~ ^[^[:cntrl:]]*"needs C++20"[^[:cntrl:]]*$ ]]', 'bash',
            check_syntax, '-std=c++17', headers, '-xc++', '/dev/null'])
