includes = include_directories('.')
configure_file(output: 'config.h', configuration: {
  'TOOLJAIL_VERSION': '"@0@"'.format(meson.project_version()),
  'TOOLJAIL_HELPER_DIR': '"@0@"'.format(get_option('prefix') / helper_dir),
})

# What each folder may include, besides its own headers. `tools/lint layers` holds the sources to this list.
# A folder names only those above it, and no program names another.
may_include = {
  'lib/base': '',
  'lib/policy': 'lib/base',
  'lib/schemas': 'lib/base lib/policy',
  'lib/result': 'lib/base lib/policy',
  'lib/cmdline': 'lib/base lib/policy lib/result',
  'lib/rpc': 'lib/base lib/policy lib/result',
  'lib/db': 'lib/base',
  'lib/confine': 'lib/base',
  'sandbox/plan': 'lib/base lib/policy lib/result',
  'sandbox/seccomp': 'lib/base',
  'sandbox/init': 'lib/base',
  'sandbox/jail': 'lib/base lib/policy sandbox/plan sandbox/seccomp sandbox/init',
  'sandbox/limits': 'lib/base lib/policy lib/result',
  'sandbox/gateway': 'lib/base lib/policy lib/result lib/confine sandbox/plan',
  'sandbox/monitor': 'lib/base lib/policy lib/result sandbox/plan sandbox/seccomp sandbox/init sandbox/jail',
  'sandbox/staging': 'lib/base sandbox/plan sandbox/init sandbox/jail sandbox/monitor',
  'sandbox/review': 'lib/base lib/result sandbox/plan sandbox/init sandbox/jail sandbox/monitor sandbox/staging',
  'sandbox/supervisor': 'lib/base lib/policy lib/result sandbox/plan sandbox/init sandbox/jail sandbox/limits sandbox/gateway sandbox/monitor sandbox/staging sandbox/review',
  'sandbox/session': 'lib/base lib/policy lib/result sandbox/plan sandbox/init sandbox/jail sandbox/limits sandbox/monitor sandbox/staging sandbox/review sandbox/supervisor',
  'programs/tooljail': 'lib/base lib/policy lib/result lib/cmdline lib/rpc sandbox/plan sandbox/jail sandbox/monitor sandbox/staging sandbox/supervisor sandbox/session',
  'programs/diff': 'lib/base lib/result lib/cmdline lib/confine sandbox/staging',
  'programs/service': 'lib/base lib/policy lib/schemas lib/result lib/cmdline lib/rpc lib/db sandbox/plan sandbox/jail sandbox/limits sandbox/staging sandbox/supervisor sandbox/session',
  'programs/mcp': 'lib/base lib/result lib/cmdline lib/rpc sandbox/plan sandbox/session',
  'programs/test': 'lib/base lib/policy lib/result lib/cmdline sandbox/plan sandbox/jail sandbox/limits sandbox/staging',
  'programs/flow': 'lib/base lib/policy lib/result lib/cmdline lib/rpc lib/db sandbox/plan sandbox/staging',
}
foreach folder, allowed : may_include
  subdir(folder)
endforeach

runner_main = files('programs/tooljail/main.c')
gateway_main = files('sandbox/gateway/main.c', 'sandbox/gateway/no_inspector.c')
executable('tooljail', runner_main, dependencies: runner, install: true)
# Beside tooljail, which looks there first, so that a build directory works as it is.
executable('tooljail-init', init_main, dependencies: init, install: true, install_dir: helper_dir)
executable('tooljail-gateway', gateway_main, dependencies: gateway, install: true,
  install_dir: helper_dir)
executable('tooljail-gateway-http', 'sandbox/gateway/main.c', dependencies: gateway_http, install: true,
  install_dir: helper_dir)
executable('tooljail-service', 'programs/service/main.c', dependencies: service, install: true,
  install_dir: helper_dir)
executable('tooljail-flow', 'programs/flow/main.c', dependencies: flow_views, install: true)
executable('tooljail-diff', diff_sources, dependencies: diff_needs, install: true, install_dir: helper_dir)
executable('tooljail-mcp', 'programs/mcp/main.c', dependencies: mcp, install: true, install_dir: helper_dir)
executable('tooljail-test', 'programs/test/main.c', dependencies: suite, install: true, install_dir: helper_dir)
# These run inside jails, where a sanitizer's own calls, threads and memory would be in the way.
executable('tooljail-probe', probe_sources, include_directories: includes, override_options: ['b_sanitize=none'],
  install: true, install_dir: helper_dir)
executable('tooljail-file', file_sources, include_directories: includes, override_options: ['b_sanitize=none'],
  install: true, install_dir: helper_dir)
