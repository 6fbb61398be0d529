cmocka = dependency('cmocka', required: false, disabler: true)

# Each unit/test_NAME.c, with the module that it tests.
units = {
  'base': base,
  'limits': limits,
  'policy': policy,
}
foreach name, module : units
  test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [cmocka, module]))
endforeach
