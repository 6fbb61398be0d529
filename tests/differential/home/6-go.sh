# A module proxy, Go's settings and cache, a program in ~/go/bin, and the module ~/work/go.
# shellcheck shell=bash
needs go zip
go env -w GOPROXY=http://go.test GOSUMDB=off GOFLAGS=-buildvcs=false
for name in warm cold; do
    versions=/srv/www/go.test/go.test/$name/@v
    put /tmp/go.test/$name@v1.0.0/$name.go "package $name" "const Name = \"a $name module\""
    put $versions/v1.0.0.mod "module go.test/$name"
    put $versions/v1.0.0.info '{"Version": "v1.0.0"}'
    put $versions/list v1.0.0
    (cd /tmp && zip -qrD $versions/v1.0.0.zip go.test/$name@v1.0.0)
done

mkdir ~/work/go && cd ~/work/go || exit
put go.mod 'module gotool' 'go 1.19'
put main.go 'package main' 'import "go.test/warm"' 'func main() { println(warm.Name) }'
put lib/lib.go 'package lib' 'func Add(a, b int) int { return a+b }'
go mod tidy
go install
commit_all 'Start the module'
