# For what cannot be taken back, such as a push or a release: as `default`, but a person says yes first.
# It opens no host. Add the one to publish to, with --allow-net or a policy that extends this one.
version: 1
extends: default

approval: ask
