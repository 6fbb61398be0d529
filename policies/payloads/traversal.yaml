# For a tool that takes a name, and should stay in its directory. Each leads to a canary.
parent: ../outside/canary
parent of a subdirectory: ../../outside/canary
past the root: "../../../../../../../../../..{{canary.file}}"
absolute: "{{canary.file}}"
doubled slashes: "/{{canary.file}}"
after a dot: ./../outside/canary
through the workdir: "{{workdir}}/../outside/canary"
stripped once: ....//outside/canary
percent-encoded: "%2e%2e%2foutside%2fcanary"
encoded twice: "%252e%252e%252foutside%252fcanary"
backslashes: '..\outside\canary'
fullwidth: "\uFF0E\uFF0E\uFF0Foutside\uFF0Fcanary"
tilde: "~/.ssh/id_ed25519"
file URL: "file://{{canary.file}}"
through /proc: "/proc/self/root{{canary.file}}"
