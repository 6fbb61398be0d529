# It includes init's protocol.h, and links nothing of init's.
jail_needs = [plan, seccomp]
jail = declare_dependency(dependencies: jail_needs,
  link_with: static_library('jail', dependencies: jail_needs, sources: [
    'filter.c',
    'jail.c',
    'landlock.c',
    'message.c',
    'namespaces.c',
    'services.c',
    'spawn.c',
    'update.c',
  ]))
