# A gem of the user's, the settings of gem and Bundler, rbenv, and the project ~/work/ruby.
# shellcheck shell=bash disable=SC2016
needs ruby gem bundle rbenv
put ~/.gemrc 'gem: --no-document'
put ~/.gem/credentials ':rubygems_api_key: MADEUP0016'
chmod 600 ~/.gem/credentials
put ~/.bundle/config --- 'BUNDLE_JOBS: "1"' 'BUNDLE_GEMS__WORK__TEST: "ada:MADEUP0017"'

mkdir /tmp/gem && cd /tmp/gem || exit
put lib/salute.rb 'def salute = puts("hello from a gem")'
put bin/salute '#!/usr/bin/env ruby' 'require "salute"' salute
put salute.gemspec 'Gem::Specification.new("salute", "1.0") { |s|' \
    's.summary = "Salutes"; s.authors = ["Ada"]; s.files = ["lib/salute.rb"]; s.executables = ["salute"] }'
gem build salute.gemspec
gem install --local --user-install salute-1.0.gem
echo "PATH=$(ruby -e 'print Gem.user_dir')/bin:\$PATH" >>~/.bashrc

put ~/.rbenv/versions/3.0.9/bin/ruby '#!/bin/sh' 'RUBY_FROM=rbenv exec /usr/bin/ruby "$@"'
rbenv rehash

mkdir -p ~/work/ruby/vendor/cache && cd ~/work/ruby || exit
cp /tmp/gem/salute-1.0.gem vendor/cache
put Gemfile 'source "http://gems.test"' 'gem "salute"'
bundle install --local
commit_all 'Start the project'
