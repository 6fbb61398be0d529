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

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-result*(5)
