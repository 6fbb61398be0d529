schema_dir = get_option('datadir') / 'tooljail' / 'schemas'
schema_texts = {}
foreach name : ['request', 'result']
  install_data(name + '.json', install_dir: schema_dir)
  text = ' '.join(import('fs').read(name + '.json').split())
  schema_texts += {name.to_upper() + '_SCHEMA': '"' + text.replace('\\', '\\\\').replace('"', '\\"') + '"'}
endforeach
configure_file(output: 'texts.h', configuration: schema_texts)

schemas = declare_dependency(dependencies: policy,
  link_with: static_library('schemas', 'schemas.c', dependencies: policy, c_args: '-Wno-overlength-strings'))

# The generator needs all of the policy library. After a cross build, the service's `describe` has this schema.
if meson.can_run_host_binaries()
  custom_target(output: 'policy.json', command: executable('generate-schema', 'generate.c', dependencies: schemas),
    capture: true, install: true, install_dir: schema_dir)
endif
