# tooljail with walls that a test can take down. Never installed.
executable('tooljail-weakened', runner_main, 'e2e/weakened_walls.c', dependencies: cli)

cmocka = dependency('cmocka', required: false, disabler: true)

# Each unit/test_NAME.c, with the module that it tests.
units = {
  'base': base,
  'claim': gateway,
  'confine': gateway,
  'dns': gateway,
  'network': policy,
  'limits': limits,
  'policy': policy,
  'policy_document': policy,
  'policy_quantity': policy,
}
foreach name, module : units
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [cmocka, module]))
endforeach

test('policy_manual',
  executable('test_policy_manual', 'unit/test_policy_manual.c', dependencies: [cmocka, policy]),
  args: files('../man/tooljail-policy.5.scd'))
