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

a workspace of two modules:
  files:
    extra/go.mod: "module extra\ngo 1.19\n"
    extra/extra.go: "package extra\n"
  run: |
    go work init . ./extra
    go list -m
  expect: extra

go generate and go doc:
  files: {lib/doc.go: "// Package lib adds.\npackage lib\n\n//go:generate sh -c \"echo $GOPACKAGE > name.txt\"\n"}
  run: |
    go generate ./lib
    go doc ./lib
  expect: Package lib adds.
