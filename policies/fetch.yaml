# For installing packages and cloning: any public host, but only to read from it. A URL can still carry data out.
version: 1
extends: default

network:
  allow: ["*"]
  max_upload: 16MiB
  http:
    - {host: "*", methods: [GET, HEAD]}
    - {host: "*", methods: [POST], paths: ["*/git-upload-pack"]}
