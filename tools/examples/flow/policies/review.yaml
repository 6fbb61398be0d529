# A person sees the patch before it reaches the workdir.
workdir: {mode: staged, commit: ask}
