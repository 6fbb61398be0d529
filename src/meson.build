# Each directory is a static library, and depends only on those above it in this list.
includes = include_directories('.')
configure_file(output: 'config.h', configuration: {
  'TOOLJAIL_VERSION': '"@0@"'.format(meson.project_version()),
  'TOOLJAIL_HELPER_DIR': '"@0@"'.format(get_option('prefix') / helper_dir),
})

subdir('base')
subdir('wire')
subdir('policy')
subdir('schemas')
subdir('plan')
subdir('jail')
subdir('limits')
subdir('audit')
subdir('stage')
subdir('call')
subdir('suite/report')
subdir('learn')
subdir('cli')
subdir('gateway')
subdir('gateway/http')
subdir('service')
subdir('mcp')

runner_main = files('cli/main.c')
executable('tooljail', runner_main, 'jail/walls.c', dependencies: cli, install: true)
# Beside tooljail, which looks there first, so that a build directory works as it is.
executable('tooljail-gateway', 'gateway/main.c', 'gateway/no_inspector.c', dependencies: gateway, install: true,
  install_dir: helper_dir)
executable('tooljail-gateway-http', 'gateway/main.c', dependencies: gateway_http, install: true,
  install_dir: helper_dir)
executable('tooljail-service', 'service/main.c', 'jail/walls.c', dependencies: service, install: true,
  install_dir: helper_dir)
executable('tooljail-diff', 'diff/main.c', 'diff/patch.c', dependencies: [cli, dependency('libgit2')],
  install: true, install_dir: helper_dir)
executable('tooljail-mcp', 'mcp/main.c', 'jail/walls.c', dependencies: mcp, install: true, install_dir: helper_dir)
