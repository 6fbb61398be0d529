defaults:
  needs: php
  directory: ~/work/php

extensions:
  run: |
    php -r 'echo function_exists("mb_strlen") ? "has mbstring" : "lacks it", php_ini_loaded_file();'
  expect: has mbstring

the built-in server:
  files: {index.php: "<?php echo 'served by ', php_sapi_name();"}
  run: php -S 127.0.0.1:8000 2> log & until grep -qs started log; do sleep 0.05; done; curl -s 127.0.0.1:8000; kill $!; wait; rm log
  expect: served by cli-server

sessions and temporary files:
  run: php -r 'unlink(tempnam(sys_get_temp_dir(), "x")); session_start(); session_destroy(); echo "done";'
  expect: done

composer install from a path:
  needs: composer
  files:
    composer.json: |
      {"repositories": [{"packagist.org": false}, {"type": "path", "url": "lib"}],
       "require": {"ada/lib": "1.0"}, "config": {"autoloader-suffix": "Fixed"}}
    lib/composer.json: '{"name": "ada/lib", "version": "1.0", "autoload": {"files": ["lib.php"]}}'
    lib/lib.php: "<?php echo 'autoloaded';"
  setup: composer update --no-install
  run: |
    composer install
    php vendor/autoload.php
  expect: autoloaded

settings that PHP_INI_SCAN_DIR names:
  files: {~/.config/php/mine.ini: "memory_limit = 77M\n"}
  setup: export PHP_INI_SCAN_DIR=:$HOME/.config/php
  run: php -r 'echo ini_get("memory_limit");'
  expect: 77M

a script of composer's, and its autoloader:
  needs: composer
  files:
    composer.json: '{"autoload": {"psr-4": {"App\\": "src"}}, "scripts": {"hi": "@php hi.php"}, "config": {"autoloader-suffix": "X"}}'
    src/Hi.php: "<?php namespace App; class Hi { const TEXT = 'hello from a class'; }"
    hi.php: "<?php require 'vendor/autoload.php'; echo App\\Hi::TEXT;"
  run: |
    composer dump-autoload --optimize
    composer run hi
  expect: hello from a class

building a phar:
  files: {main.php: "<?php echo 'from a phar';"}
  run: |
    php -d phar.readonly=0 -r '$p = new Phar("app.phar"); $p->addFile("main.php"); $p->setDefaultStub("main.php");'
    php app.phar
  expect: from a phar
  varies: app.phar
