# git's settings, the hosted repositories, and the clone ~/work/app.
# shellcheck shell=bash disable=SC2016
put ~/.gitconfig <<'END'
[user]
	name = Ada Lovelace
	email = ada@home.test
[init]
	defaultBranch = main
[core]
	excludesFile = ~/.gitignore_global
[alias]
	st = status --short --branch
	last = log -1 --format='%an <%ae> %s'
	top = !git rev-parse --show-toplevel
[push]
	autoSetupRemote = true
[pull]
	rebase = true
[merge]
	conflictStyle = diff3
[url "http://git.test/"]
	insteadOf = hub:
[credential]
	helper = store
[github]
	token = ghp_MADEUP0007
[include]
	path = dotfiles/git/local
[includeIf "gitdir:~/work/"]
	path = ~/.gitconfig-work
END
put ~/.gitconfig-work '[user]' '	email = ada@work.test'
put ~/dotfiles/git/local '[diff]' '	mnemonicPrefix = true' '[rerere]' '	enabled = true'
put ~/.gitignore_global '*.secret' .DS_Store
put ~/.config/git/attributes '*.bat text eol=crlf'
put ~/.git-credentials 'https://ada:MADEUP0008@other.test'
! command -v git-lfs || git lfs install --skip-repo

mkdir /tmp/lib && cd /tmp/lib || exit
put lib.txt 'a library'
commit_all 'Start the library'
host_repository lib

mkdir /tmp/app && cd /tmp/app || exit
put README.md '# App'
put .gitignore build/ '*.log' .env
put src/main.txt one two three
put src/util.txt helper
put docs/guide.md '# Guide'
put .vscode/settings.json '{"editor.tabSize": 4}'
put .envrc 'export MODE=main'
commit_all 'Start the app'
echo four >>src/main.txt
commit_all 'Add four'
git tag v1
git switch -qc topic
put src/topic.txt topic
commit_all 'Add a topic'
git switch -qc editor main
put .vscode/settings.json '{"editor.tabSize": 2}'
put .envrc 'export MODE=editor'
put src/editor.txt editor
commit_all 'Change the editor settings'
git switch -qc with-lib main
git submodule -q add http://git.test/lib.git vendor/lib
commit_all 'Add the library'
git switch -q main
host_repository app
git clone -q http://git.test/app.git ~/work/app

needs git-lfs
mkdir /tmp/assets && cd /tmp/assets || exit
git init -q && git lfs track '*.bin'
put logo.bin 'a large logo'
commit_all 'Add the logo'
host_repository assets
git lfs push --all http://git.test/assets.git
