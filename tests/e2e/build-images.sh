#!/usr/bin/env bash
# Builds the three images and the two that the test cluster needs, and saves them as archives in $1/images.
# Nothing comes from an image registry: the base is made from Debian's packages. $1 also keeps the layer cache.
set -euo pipefail
cache=$1
cd "$(dirname "$0")/../.."

export BUILDAH_ISOLATION=chroot
engine="buildah --root $cache/storage --runroot $cache/run --storage-driver overlay"
$engine rm --all >/dev/null  # An interrupted build leaves containers in this storage, and they keep old images.
base=localhost/e2e/python:trixie
pause=localhost/e2e/pause:1

from_scratch() { # image, source, destination, config flags...
    local container
    container=$($engine from scratch)
    $engine add --quiet "$container" "$2" "$3"
    $engine config "${@:4}" "$container"
    $engine commit --quiet --rm "$container" "$1"
}

mkdir -p "$cache/images"
if ! $engine inspect --type image $base >/dev/null 2>&1; then
    mmdebstrap --quiet --variant=essential --include=libstdc++6,python3,python3-venv,python-is-python3 \
        --customize-hook='for file in resolv.conf hostname apt/sources.list; do : > "$1/etc/$file"; done' \
        trixie "$cache/base.tar"
    from_scratch $base "$cache/base.tar" / --env PATH=/usr/local/bin:/usr/bin:/bin
    rm "$cache/base.tar"
fi
if ! $engine inspect --type image $pause >/dev/null 2>&1; then
    from_scratch $pause "$(command -v catatonit)" /pause --entrypoint '["/pause", "-P"]'
fi

# The default names, so that the manifests are installed as they are shipped.
build() {
    env -u REGISTRY -u TAG -u MAKEFLAGS BUILD_FLAGS="--pull-never --quiet" \
        make --silent --directory "$1" images ENGINE="$engine" BASE_IMAGE=$base
}
for image in $($engine images --format '{{.Name}}:{{.Tag}}' | grep '^localhost/scoped-vpa/' || true); do
    case $image in *:"$(sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)") ;; *) $engine rmi "$image" >/dev/null ;; esac
done
build .
if [ -n "${UPGRADE_FROM:-}" ]; then
    rm -rf "$cache/previous" && mkdir "$cache/previous"
    git archive "$UPGRADE_FROM" | tar -x -C "$cache/previous"
    build "$cache/previous"
fi

rm -f "$cache"/images/*.tar
for image in $($engine images --format '{{.Name}}:{{.Tag}}' | grep '^localhost/'); do
    name=${image##*/}
    $engine push --quiet "$image" "docker-archive:$cache/images/${name/:/-}.tar:$image"
done
