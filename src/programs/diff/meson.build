diff_sources = files('confine.c', 'main.c', 'patch.c')
diff_needs = [staging, cmdline, confine, monitor, rpc, dependency('libgit2'), dependency('libmd')]
