# The shell's start-up files, credentials, and things that have nothing to do with the work.
# shellcheck shell=bash disable=SC2016
mkdir -p ~/work ~/.local/{bin,lib,share,state} ~/.cache /srv/{git,lfs,ssh,www}
put ~/.bashrc <<'END'
export PATH=$HOME/bin:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/go/bin:$PATH
export EDITOR=true PAGER=cat RIPGREP_CONFIG_PATH=$HOME/.ripgreprc
export GITHUB_TOKEN=ghp_MADEUP0000 AWS_SECRET_ACCESS_KEY=MADEUP0001
END
put ~/.profile '. ~/.bashrc'
put ~/.bash_history 'export TOKEN=MADEUP0002'
put ~/.ripgreprc --smart-case --sort=path
put ~/.sqliterc '.headers on' '.mode csv'
put ~/.psqlrc '\set QUIET 1' "\\pset null '(none)'"
put ~/.netrc 'machine other.test login ada password MADEUP0003'
put ~/.pgpass 'db.test:5432:*:ada:MADEUP0004'
chmod 600 ~/.netrc ~/.pgpass
put ~/.aws/credentials '[default]' 'aws_secret_access_key = MADEUP0005'
put ~/.config/gh/hosts.yml 'git.test: {oauth_token: MADEUP0006}'
put ~/Documents/notes.txt 'buy milk'
put ~/Downloads/data.csv name,count apples,3 pears,4
put ~/dotfiles/bin/shout '#!/bin/sh' 'echo "$@" | tr a-z A-Z'
mkdir ~/bin && ln -s ../dotfiles/bin/shout ~/bin
put /srv/www/www.test/hello.txt 'hello from the web'

needs ssh-keygen dropbearkey
mkdir -m 700 ~/.ssh
ssh-keygen -q -t ed25519 -N '' -C ada -f ~/.ssh/id_ed25519
cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys
dropbearkey -t ed25519 -f /srv/ssh/host_key | awk '/^ssh-/ { print "git.test", $1, $2 }' >~/.ssh/known_hosts
