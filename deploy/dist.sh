#!/usr/bin/env bash
# `make dist` runs this to build dist/: an archive for each OS/ARCH given, and their checksums. The same
# commit and Go release produce identical archives. Needs GNU tar.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false' LC_ALL=C

# copy_licenses copies the license notices of Go and of every linked package to the directory $1.
copy_licenses() {
	install -D "$(go env GOROOT)/LICENSE" "$1/go/LICENSE"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{"\n"}}{{$.ImportPath}} {{$.Dir}}{{end}}{{end}}' ./cmd/loader | sort -u |
		while read -r name dir; do
			find "$dir" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\|patents\)[^/]*' ! -name '*.go' -exec install -D -t "$1/$name" {} +
		done
	find "$1" -type f -exec chmod 644 {} +
}

version=$(go run -ldflags "$GO_LDFLAGS" ./cmd/loader version | cut -d ' ' -f 2 | tr / -)
staging_directory=$(mktemp -d)
trap 'rm -rf "$staging_directory"' EXIT
rm -rf dist
mkdir dist
for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=loader_${version}_${GOOS}_$GOARCH
	go build -ldflags "-s -w $GO_LDFLAGS" -o "$staging_directory/$name/loader" ./cmd/loader
	copy_licenses "$staging_directory/$name/licenses"
	cp -R --parents LICENSE NOTICE ./*.md docs deploy/{compose,grafana,kubernetes,prometheus} examples/routes schema/*.sql "$staging_directory/$name"
	tar -C "$staging_directory" --format gnu --sort name --mtime 2020-01-01T00:00Z --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX -c "$name" |
		gzip -n >"dist/$name.tar.gz"
done
cd dist
sha256sum -- *.tar.gz | tee SHA256SUMS
