# Each call is a transaction, so a crash cannot leave half of one, and a run can be forked.
workdir: {mode: staged, commit: on-success}
