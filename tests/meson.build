# tooljail with walls that a test can take down, and a gateway that reads no server name. Never installed.
wrapped = []
foreach name : ['close_range', 'fexecve', 'filter_choose', 'filter_load_standard_allowlist', 'helper_find',
    'landlock_probe', 'limiter_create', 'namespaces_fork', 'policy_load', 'ptrace']
  wrapped += '-Wl,--wrap=' + name
endforeach
executable('tooljail-weakened', runner_main, 'e2e/helpers/weakened_walls.c', dependencies: runner, link_args: wrapped)
wrapped = []
foreach name : ['cap_drop_bound', 'execvp', 'filter_load', 'getpid', 'kill', 'mask_all', 'mask_repair',
    'network_configure', 'network_start_loopback', 'prctl', 'root_enter', 'sethostname', 'setsid', 'tree_clone', 'tree_create',
    'unshare']
  wrapped += '-Wl,--wrap=' + name
endforeach
executable('tooljail-weakened-init', init_main, 'e2e/helpers/weakened_init.c', dependencies: init, link_args: wrapped)
executable('tooljail-weakened-gateway', gateway_main, 'e2e/helpers/weakened_gateway.c', dependencies: gateway,
  link_args: '-Wl,--wrap=sniffed_host_read')
# It runs inside jails, where the sanitizers' own calls would be in the way.
executable('tooljail-syscall', 'e2e/helpers/syscall_probe.c', dependencies: dependency('libseccomp'),
  override_options: ['b_sanitize=none'])
executable('tooljail-signals', 'e2e/helpers/signal_probe.c', dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'])

cmocka = dependency('cmocka', required: false, disabler: true)

# Each unit/test_NAME.c, with the module that it tests.
units = {
  'base': base,
  'capture': supervisor,
  'claim': gateway,
  'classify': monitor,
  'confine': declare_dependency(dependencies: gateway, sources: '../src/programs/diff/confine.c'),
  'dns': gateway,
  'escapes': supervisor,
  'filter': seccomp,
  'gateway_config': gateway,
  'http': gateway_http,
  'init_spec': [init, jail],
  'network': policy,
  'learn': learn,
  'limits': limits,
  'omission': result,
  'openings': suite,
  'plan': plan,
  'policy': policy,
  'policy_document': policy,
  'policy_quantity': policy,
  'proxy': gateway,
  'result': result,
  'rpc': rpc,
  'scope': supervisor,
  'screen': gateway,
  'settings': plan,
  'stage': staging,
}
foreach name, module : units
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [cmocka, module]))
endforeach

test('policy_manual',
  executable('test_policy_manual', 'unit/test_policy_manual.c', dependencies: [cmocka, policy]),
  args: files('../man/tooljail-policy.5.scd'))

# A sanitizer's own memory and threads would count against the limits that this is run under.
executable('tooljail-flood', 'e2e/helpers/flood.c', dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'])

# Preloaded, it fails one chosen call of the C library. A sanitizer has its own way with those calls.
shared_module('tooljail-faults', 'e2e/helpers/faults.c', name_prefix: '', override_options: ['b_sanitize=none'])

subdir('fuzz')
