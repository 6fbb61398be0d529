"""git settings and repositories that several tests start from."""

from homes import put

GITCONFIG = (
    '[user]\nname = Ada\nemail = ada@example.test\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
)
REPOSITORY = "git init -q; echo a > a; git add -A; git commit -qm a"
LEVELS = ["full", "writes", "off"]


def configure(jail, text):
    put(jail.home / ".gitconfig", GITCONFIG + text)
