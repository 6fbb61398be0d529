diff_sources = files('main.c', 'patch.c')
diff_needs = [staging, cmdline, monitor, rpc, dependency('libgit2'), dependency('libmd')]
