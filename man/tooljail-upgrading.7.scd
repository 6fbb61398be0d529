tooljail-upgrading(7)

# NAME

tooljail-upgrading - what has changed since 0.1.0, and what to do about it

# DESCRIPTION

Stored data needs no step: policies, results, the service's record, ledgers, staged
changes, recordings and baselines of 0.1.0 all open. Each entry below is a default
that has changed, with the step that brings the old behavior back, or adapts to the
new.

# SETTINGS, TOOLCHAINS AND CACHES

# GIT

# FILES FOR REVIEW

# WHAT A CALL LEAVES

# THE LOG AND THE RESULT

# TRACING

*The tool is traced, so that signals fail no watched call.*
	Where *ptrace*(2) is forbidden, or tooljail runs under *strace -f*,
	*enforcement.audit* is now *no-ptrace*: file calls are not watched, and a policy
	with a *seed* or *require: [audit]* is refused. Allow ptrace in the seccomp filter
	around tooljail; under systemd, add *SystemCallFilter=ptrace pidfd_getfd*. Run
	strace without *-f*, or inside the jail.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5)
