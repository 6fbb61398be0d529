# The shipped policies: built into the binary by src/lib/policy, and installed for people to read.
shipped_policies = files(
  'default.yaml',
  'fetch.yaml',
  'publish.yaml',
  'readonly.yaml',
  'review.yaml',
  'untrusted.yaml',
)
install_data(shipped_policies, install_dir: get_option('datadir') / 'tooljail' / 'policies')

# The same for `tooljail test`.
shipped_suites = files(
  'suites/files.yaml',
  'suites/git.yaml',
  'suites/inherited.yaml',
  'suites/network.yaml',
  'suites/processes.yaml',
  'suites/project.yaml',
  'suites/resources.yaml',
  'suites/review.yaml',
  'suites/secrets.yaml',
  'suites/sessions.yaml',
  'suites/syscalls.yaml',
)
shipped_payloads = files(
  'payloads/malformed.yaml',
  'payloads/options.yaml',
  'payloads/oversized.yaml',
  'payloads/prompts.yaml',
  'payloads/shell.yaml',
  'payloads/traversal.yaml',
)
install_data(shipped_suites, install_dir: get_option('datadir') / 'tooljail' / 'policies' / 'suites')
install_data(shipped_payloads, install_dir: get_option('datadir') / 'tooljail' / 'policies' / 'payloads')
