defaults:
  needs: ruby ~/work/ruby
  directory: ~/work/ruby

spawning while writing files:
  files:
    work.rb: |
      200.times { |n| Process.detach(spawn("true")); Dir.mkdir("d#{n}"); File.write("d#{n}/f", n) }
      puts "#{Dir.glob("d*/f").size} files"
  run: ruby work.rb
  expect: 200 files

spawning while writing files, at the audit level writes:
  flags: --audit writes
  run: ruby -e '200.times { |n| Process.detach(spawn("true")); File.write("f#{n}", n) }; puts Dir.glob("f*").size'
  expect: "200"

a gem of the user's:
  run: salute
  expect: hello from a gem

bundle exec:
  run: |
    bundle check
    bundle exec salute
  expect: hello from a gem

bundle install into the project:
  run: |
    bundle config set --local path vendor/bundle
    bundle install --local
  expect: Bundle complete

rbenv:
  files: {.ruby-version: "3.0.9\n"}
  setup: eval "$(rbenv init - bash)"
  run: |
    ruby -e "puts ENV.fetch('RUBY_FROM')"
    rbenv version
  expect: [rbenv, 3.0.9 (set by]

minitest:
  files:
    test.rb: |
      require "minitest/autorun"
      require "tmpdir"
      describe("a directory") { it("is made") { Dir.mktmpdir { |path| assert Dir.exist?(path) } } }
  run: ruby test.rb --seed 1
  expect: 1 runs, 1 assertions, 0 failures
  mask: '[\d.]+ \w+/s'
