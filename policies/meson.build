# The shipped policies: built into the binary by src/policy, and installed for people to read.
shipped_policies = files(
  'default.yaml',
  'fetch.yaml',
  'publish.yaml',
  'readonly.yaml',
  'review.yaml',
  'untrusted.yaml',
)
install_data(shipped_policies, install_dir: get_option('datadir') / 'tooljail' / 'policies')
