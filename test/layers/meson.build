check_layers = find_program('./check')
library = meson.project_source_root() / 'include/shmwin'
test('includes point one way', check_layers, args: [files('order'), library], suite: 'layers', timeout: 120)
test('an include that points upwards is found', expect, suite: 'layers', timeout: 120,
     args: ['fails', 'includes .* which lies above it', 'bash', '-c', '"$0" <(tac "$1") "$2"', check_layers.full_path(), files('order'), library])
