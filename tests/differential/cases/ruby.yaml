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

rake, with a file task:
  needs: rake
  files: {Rakefile: "file('out.txt' => 'Gemfile') { |t| sh \"wc -l < Gemfile > #{t.name}\" }\ntask default: 'out.txt'\n"}
  run: |
    rake
    rake
    cat out.txt
  expect: wc -l

irb, with its settings:
  needs: irb
  files: {~/.irbrc: "def twice(n) = 2 * n\nIRB.conf[:SAVE_HISTORY] = nil\n"}
  run: echo "twice 21" | irb --noprompt
  expect: "42"

building a gem:
  files:
    lib/tiny.rb: "TINY = 1\n"
    tiny.gemspec: "Gem::Specification.new('tiny', '1.0') { |s| s.summary = 'Tiny'; s.authors = ['Ada']; s.files = ['lib/tiny.rb'] }\n"
  setup: export SOURCE_DATE_EPOCH=1700000000
  run: gem build --silent tiny.gemspec; gem unpack tiny-1.0.gem
  expect: Unpacked gem

which gems are installed:
  run: |
    gem list --local salute
    gem env user_gemhome || gem env gempath
  expect: salute (1.0)
