#!/usr/bin/env bash
# Builds an archive of both programs for each system into dist/, with a list of checksums.
# VERSION names the release, and TARGETS takes other OS/ARCH pairs.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo devel)}
rm -rf dist
for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}; do
	name=muster-$version-${target/\//-}
	mkdir -p "dist/$name"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/...
	cp -R LICENSE README.md docs "dist/$name"
	case $target in
	windows/*) (cd dist && if command -v zip >/dev/null; then zip -qr "$name.zip" "$name"; else python3 -m zipfile -c "$name.zip" "$name"; fi) ;;
	*) tar -C dist -czf "dist/$name.tar.gz" "$name" ;;
	esac
	rm -r "dist/$name"
done
cd dist
if command -v sha256sum >/dev/null; then sha256sum muster-*; else shasum -a 256 muster-*; fi | tee SHA256SUMS
