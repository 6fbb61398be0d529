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
# The tests start thousands of processes, and each starts sooner so.
if get_option('b_sanitize') != 'none' and cc.get_id() == 'gcc'
  add_project_link_arguments('-static-libasan', '-static-libubsan', language: 'c')
endif
# For tools/coverage. Where gcc knows fork and exec, it has gcov reset the counters, which here are shared.
if get_option('b_coverage')
  foreach name : ['fork', 'execl', 'execle', 'execlp', 'execv', 'execve', 'execvp']
    add_project_arguments('-fno-builtin-' + name, language: 'c')
  endforeach
  add_project_arguments('-fprofile-update=atomic', '-fdata-sections', language: 'c')
  add_project_link_arguments(meson.project_source_root() / 'tests/coverage/share.c', '-Wl,--build-id,--wrap=__gcov_exit',
    '-T' + meson.project_source_root() / 'tests/coverage/counters.ld', language: 'c')
endif

helper_dir = get_option('libexecdir') / 'tooljail'

subdir('policies')
subdir('src')
subdir('man')
subdir('tests')
subdir('tools/completions')

install_data('tools/github/tooljail-test.yml', install_dir: get_option('datadir') / 'tooljail')
install_subdir('tools/examples', install_dir: get_option('datadir') / 'tooljail')
