defaults:
  directory: ~/work/db

sqlite, with its settings:
  needs: sqlite3
  run: |
    sqlite3 app.db "create table t(name, n); insert into t values ('a', 1)"
    echo 'select * from t;' | sqlite3 app.db
  expect: name,n

sqlite in WAL mode, beside a writer on the host:
  needs: sqlite3
  setup: |
    coproc sqlite3 app.db
    echo "pragma journal_mode=wal; create table t(x); insert into t values ('host');" >&"${COPROC[1]}"
    echo "select 'ready';" >&"${COPROC[1]}"; grep -qx 'ready.\?' <&"${COPROC[0]}"
  run: |
    sqlite3 app.db "insert into t values ('tool')"
    host: echo .quit >&"${COPROC[1]}"; wait; sqlite3 app.db "select group_concat(x, '+') from t"
  expect: host+tool

a postgres of the tool's own:
  needs: psql /usr/lib/postgresql
  setup: PATH=$(echo /usr/lib/postgresql/*/bin | cut -d ' ' -f 1):$PATH
  run: |
    initdb --no-sync --no-instructions -A trust data && pg_ctl -D data -o "-k /tmp -F" -l data/log -s start &&
      psql -h /tmp postgres -c "select 6 * 7 as answer, null as nothing"; pg_ctl -D data -s -m immediate stop; rm -r data
  expect: 42 | (none)

the host's postgres, with its port allowed:
  needs: psql /usr/lib/postgresql
  flags: --allow-net 127.0.0.1:5432
  setup: |
    servers=$(echo /usr/lib/postgresql/*/bin | cut -d ' ' -f 1) data=$XDG_RUNTIME_DIR/data
    $servers/initdb --no-sync -A trust $data; $servers/pg_ctl -D $data -o "-k $data -F" start
    export PGHOST=127.0.0.1 PGDATABASE=postgres
  run: |
    psql -c "create table t(x int); insert into t values (42)"
    pg_dump --data-only --inserts | grep INSERT
  expect: VALUES (42)

a redis of the tool's own:
  needs: redis-server
  run: |
    redis-server --save "" > log & until grep -qs Ready log; do sleep 0.05; done
      redis-cli set answer 42; redis-cli incr answer; redis-cli shutdown; wait; rm log
  expect: "43"

the host's redis, within a range of ports:
  needs: redis-server
  flags: --allow-net 127.0.0.1:6370-6380
  setup: redis-server --save "" --daemonize yes --pidfile ""; until redis-cli set answer 42; do sleep 0.05; done
  run: redis-cli incr answer
  expect: "43"

sqlite's import, backup and vacuum:
  needs: sqlite3
  files: {people.csv: "name,age\nada,36\n"}
  run: |
    sqlite3 app.db ".import --csv people.csv people" "pragma temp_store = file; vacuum" ".backup copy.db"
    sqlite3 copy.db .dump
  expect: "VALUES('ada','36')"

a redis that saves, and is started again:
  needs: redis-server
  files:
    with-redis: |
      #!/bin/sh
      redis-server --appendonly yes --save "" --port 0 --unixsocket redis.sock > log &
      until grep -qis ready log; do sleep 0.05; done
      redis-cli -s redis.sock "$@"; redis-cli -s redis.sock shutdown; wait; rm log
  run: |
    ./with-redis set answer 42
    ./with-redis incr answer
  expect: "43"
  varies: "*.rdb"
