# The shipped policies: built into the binary, and installed for people to read.
shipped_names = ['default', 'readonly', 'untrusted']

shipped_rows = []
foreach name : shipped_names
  install_data(name + '.yaml', install_dir: get_option('datadir') / 'tooljail' / 'policies')
  text = import('fs').read(name + '.yaml').replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  shipped_rows += '{"' + name + '", "' + text + '"}'
endforeach
configure_file(output: 'shipped_policies.h', configuration: {'SHIPPED_POLICIES': ', '.join(shipped_rows)})
shipped_includes = include_directories('.')
