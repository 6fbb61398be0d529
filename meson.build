project('tooljail', 'c', version: '0.1.0', license: 'MIT', meson_version: '>=1.0.0',
  default_options: ['c_std=gnu17', 'warning_level=3', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-Wshadow', '-Wvla', '-Wformat=2', '-Wconversion', '-Wstrict-prototypes',
  '-Wmissing-prototypes', '-fstack-protector-strong', '-fstack-clash-protection', language: 'c')
# Fortified calls need the optimizer, and they bypass the sanitizers' own checks.
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'c')
endif
# Init and the gateway have no stderr of their own, so only their death can tell of undefined behavior.
if get_option('b_sanitize') != 'none'
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

helper_dir = get_option('libexecdir') / 'tooljail'

subdir('policies')
subdir('src')
subdir('man')
subdir('tests')
subdir('tools/completions')

install_data('tools/github/tooljail-test.yml', install_dir: get_option('datadir') / 'tooljail')
install_subdir('tools/examples', install_dir: get_option('datadir') / 'tooljail')
