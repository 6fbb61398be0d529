# Each fuzz_NAME.c: its module, the calls that it takes over, and other sources.
document_calls = ['access', 'fcntl64', 'open64', 'stat64']
harnesses = {
  'claim': [gateway, [], []],
  'dns': [gateway, ['reporter_no_record', 'reporter_refused'], []],
  'escapes': [supervisor, [], []],
  'fuse': [monitor, ['classify_host_type', 'resolve_open'], []],
  'git_config': [plan, [], []],
  'git_index': [monitor, [], []],
  'har': [gateway_http, [], []],
  'host': [policy, [], []],
  'http': [gateway_http, [], []],
  'init_spec': [init, [], []],
  'path': [policy, [], []],
  'policy': [policy, document_calls, ['documents.c']],
  'proxy': [gateway, [], []],
  'quantity': [policy, [], []],
  'record': [staging, ['openat64'], []],
  'rpc': [service, ['call_store_find', 'changes_handle', 'fd_open', 'client_send', 'queue_submit',
    'session_store_find', 'sessions_obtain'], []],
  'screen': [gateway_http, [], []],
  'suite': [suite, document_calls, ['documents.c']],
}
fuzz_shared = static_library('fuzz', 'fuzz.c', dependencies: base)
fuzz_replay = static_library('replay', 'replay.c', dependencies: base)
foreach name, harness : harnesses
  wrapped = []
  foreach function : harness[1]
    wrapped += '-Wl,--wrap=' + function
  endforeach
  sources = ['fuzz_' + name + '.c', harness[2]]
  test('corpus_' + name,
    executable('replay_' + name, sources, dependencies: harness[0], link_whole: [fuzz_shared, fuzz_replay],
      link_args: wrapped),
    args: meson.current_source_dir() / 'corpus' / name)
  # For tools/fuzz.
  if cc.get_id() == 'clang'
    executable('fuzz_' + name, sources, dependencies: harness[0], link_whole: fuzz_shared,
      link_args: [wrapped, '-fsanitize=fuzzer'], build_by_default: false)
  endif
endforeach
