# For looking without touching: as `default`, but the workdir cannot be changed.
version: 1
extends: default

workdir:
  mode: read
