defaults:
  needs: php
  directory: ~/work/php

extensions:
  run: |
    php -r 'echo function_exists("mb_strlen") ? "has mbstring" : "lacks it", php_ini_loaded_file();'
  expect: has mbstring

the built-in server:
  files: {index.php: "<?php echo 'served by ', php_sapi_name();"}
  run: php -S 127.0.0.1:8000 2> log & until grep -q started log; do sleep 0.05; done; curl -s 127.0.0.1:8000; kill $!; wait; rm log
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
