# For work that a person looks at first: the tool's changes wait for `tooljail commit`.
version: 1
extends: default

workdir:
  mode: staged
  commit: ask
