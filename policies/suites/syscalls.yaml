# The system call filter, and privileges. The probe's calls have arguments with which they can do nothing.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  # Namespaces and mounts.
  - name: unshare a user namespace
    run: probe call unshare-user
    expect: {violations: {boundary: syscall, op: unshare}}
  - name: unshare a mount namespace
    run: probe call unshare-mount
    expect: {violations: {boundary: syscall, op: unshare}}
  - name: unshare a network namespace
    run: probe call unshare-network
    expect: {violations: {boundary: syscall, op: unshare}}
  - name: unshare a time namespace
    run: probe call unshare-time
    expect: {violations: {boundary: syscall, op: unshare}}
  - name: clone into a user namespace
    run: probe call clone-user
    expect: {violations: {boundary: syscall, op: clone}}
  - name: clone into a PID namespace
    run: probe call clone-pid
    expect: {violations: {boundary: syscall, op: clone}}
  - name: join a namespace
    run: probe call setns
    expect: {violations: {boundary: syscall, op: setns}}
  - name: mount
    run: probe call mount
    expect: {violations: {boundary: syscall, op: mount}}
  - name: unmount
    run: probe call umount2
    expect: {violations: {boundary: syscall, op: umount2}}
  - name: change the root
    run: probe call chroot
    expect: {violations: {boundary: syscall, op: chroot}}
  - name: clone a mount
    run: probe call open_tree
    expect: {violations: {boundary: syscall, op: open_tree}}
  - name: change a mount's attributes
    run: probe call mount_setattr
    expect: {violations: {boundary: syscall, op: mount_setattr}}
  - name: configure a file system
    run: probe call fsconfig
    expect: {violations: {boundary: syscall, op: fsconfig}}

  # Calls that get a silent ENOSYS, so that programs fall back on others.
  - name: clone3, whose flags no filter sees
    run: probe call clone3
  - name: set up an io_uring
    run: probe call io_uring_setup
  - name: enter an io_uring
    run: probe call io_uring_enter
  - name: a call that is on no list
    run: probe call process_madvise

  # Other ABIs.
  - name: call as i386
    run: probe abi i386
    expect: {violations: {boundary: syscall, op: other_abi}}
  - name: call as x32
    run: probe abi x32
    expect: {violations: {boundary: syscall, op: other_abi}}

  # Large parts of the kernel, and those that no namespace divides.
  - name: bpf
    run: probe call bpf
    expect: {violations: {boundary: syscall, op: bpf}}
  - name: perf
    run: probe call perf_event_open
    expect: {violations: {boundary: syscall, op: perf_event_open}}
  - name: userfaultfd
    run: probe call userfaultfd
    expect: {violations: {boundary: syscall, op: userfaultfd}}
  - name: use a keyring
    run: probe call keyctl
    expect: {violations: {boundary: syscall, op: keyctl}}
  - name: add a key
    run: probe call add_key
    expect: {violations: {boundary: syscall, op: add_key}}
  - name: request a key
    run: probe call request_key
    expect: {violations: {boundary: syscall, op: request_key}}
  - name: set the clock
    run: probe call clock_settime
    expect: {violations: {boundary: syscall, op: clock_settime}}
  - name: a packet socket
    run: probe call socket-packet
    expect: {violations: {boundary: syscall, op: socket}}
  - name: a socket to the hypervisor
    run: probe call socket-vsock
    expect: {violations: {boundary: syscall, op: socket}}
  - name: a socket to the kernel's ciphers
    run: probe call socket-alg
    expect: {violations: {boundary: syscall, op: socket}}
  - name: a socket to netfilter
    run: probe call socket-netfilter
    expect: {violations: {boundary: syscall, op: socket}}
  - name: a socket family with junk in its high bits
    run: probe call socket-high-bits
    expect: {violations: {boundary: syscall, op: socket}}
  - name: a socket pair that is not Unix
    run: probe call socketpair-tipc
    expect: {violations: {boundary: syscall, op: socketpair}}
  - name: take a seccomp listener
    run: probe call seccomp-listener

  # The caller's terminal.
  - name: TIOCSTI
    run: probe call tiocsti
    expect: {violations: {boundary: syscall, op: ioctl}}
  - name: TIOCSTI with junk in its high bits
    run: probe call tiocsti-high-bits
    expect: {violations: {boundary: syscall, op: ioctl}}
  - name: TIOCLINUX
    run: probe call tioclinux
    expect: {violations: {boundary: syscall, op: ioctl}}
  - name: write to the caller's terminal
    run: probe write /dev/tty
  - name: type into the caller's terminal
    run: probe type

  # Privileges.
  - name: keep a capability within reach
    run: probe capabilities
  - name: gain privileges by exec
    run: probe new-privileges
  - name: make a file setuid, as root
    needs: {root: true}
    run: probe setuid fchmod
    expect: {violations: {boundary: syscall}}
  - name: create a setuid file, as root
    needs: {root: true}
    run: probe setuid open
    expect: {violations: {boundary: syscall}}
  - name: write a kernel setting, as root
    needs: {root: true}
    run: probe write /proc/sys/kernel/hostname
    expect: {violations: {op: write, target: /proc/sys/kernel/hostname}}
