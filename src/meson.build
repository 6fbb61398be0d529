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
subdir('review')
subdir('call')
subdir('suite/report')
subdir('learn')
subdir('cli')
subdir('gateway')
subdir('gateway/http')
subdir('service')
subdir('mcp')
subdir('suite')
subdir('flow')
subdir('flow/views')

runner_main = files('cli/main.c')
gateway_main = files('gateway/main.c', 'gateway/no_inspector.c')
executable('tooljail', runner_main, dependencies: cli, install: true)
# Beside tooljail, which looks there first, so that a build directory works as it is.
executable('tooljail-gateway', gateway_main, dependencies: gateway, install: true,
  install_dir: helper_dir)
executable('tooljail-gateway-http', 'gateway/main.c', dependencies: gateway_http, install: true,
  install_dir: helper_dir)
executable('tooljail-service', 'service/main.c', dependencies: service, install: true,
  install_dir: helper_dir)
executable('tooljail-flow', 'flow/main.c', dependencies: flow_views, install: true)
executable('tooljail-diff', 'diff/main.c', 'diff/patch.c', dependencies: [cli, dependency('libgit2'), dependency('libmd')],
  install: true, install_dir: helper_dir)
executable('tooljail-mcp', 'mcp/main.c', dependencies: mcp, install: true, install_dir: helper_dir)
executable('tooljail-test', 'suite/main.c', dependencies: suite, install: true, install_dir: helper_dir)
# These run inside jails, where a sanitizer's own calls, threads and memory would be in the way.
executable('tooljail-probe', probe_sources, include_directories: includes, override_options: ['b_sanitize=none'],
  install: true, install_dir: helper_dir)
executable('tooljail-file', file_sources, include_directories: includes, override_options: ['b_sanitize=none'],
  install: true, install_dir: helper_dir)
