defaults:
  needs: go ~/work/go
  directory: ~/work/go

build with a warm module cache:
  run: |
    go build
    ./gotool
  expect: a warm module

vet and gofmt:
  run: |
    go vet ./lib
    gofmt -l -w lib
  expect: lib/lib.go

test:
  files: {lib/lib_test.go: "package lib\nimport \"testing\"\nfunc TestAdd(t *testing.T) { t.TempDir(); t.Log(Add(2, 3)) }\n"}
  run: go test -v -vet=off ./lib
  expect: PASS

go get from the proxy:
  flags: --allow-net go.test
  run: |
    go get go.test/cold
    go mod tidy
  expect: added go.test/cold v1.0.0

go env:
  run: go env GOPROXY GOFLAGS GOMODCACHE
  expect: http://go.test

mod vendor and verify:
  run: |
    go mod vendor
    go mod verify
  expect: all modules verified

a program in ~/go/bin:
  run: gotool
  expect: a warm module
