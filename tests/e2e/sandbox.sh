#!/usr/bin/env bash
# Runs a command where kubelets cannot touch the machine: in new cgroups under the current ones, in new
# namespaces of every kind, with kernel settings read-only and with no link or route out.
#
#   sandbox.sh run COMMAND...         the whole cluster, tests included
#   sandbox.sh node NAME COMMAND...   inside it: a view of the machine for one node
set -euo pipefail
self=$(realpath "$0")

# Lists each cgroup v1 hierarchy as its controllers and this process's folder in it.
own_cgroups() {
    local controllers path
    while IFS=: read -r _ controllers path; do
        if [ -n "$controllers" ]; then echo "$controllers /sys/fs/cgroup/${controllers#name=}${path%/}"; fi
    done </proc/self/cgroup
}

enter_new_cgroups() {
    local controllers parent
    while read -r controllers parent; do
        mkdir "$parent/$1"
        if [[ ,$controllers, == *,cpuset,* ]]; then
            cat "$parent/cpuset.cpus" >"$parent/$1/cpuset.cpus"
            cat "$parent/cpuset.mems" >"$parent/$1/cpuset.mems"
        fi
        echo $$ >"$parent/$1/cgroup.procs"
    done <<<"$(own_cgroups)"
}

mount_private_views() {
    local controllers folder each
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while read -r controllers folder; do
        mkdir "$folder"
        mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$folder"
        if [[ $controllers == *,* ]]; then
            for each in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$each"; done
        fi
    done <<<"$(own_cgroups)"
    for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $folder; done
}

clean_up() {
    local status=$? folder attempt
    trap '' INT TERM
    # Ending the outer unshare ends the namespace's first process, and the kernel ends the rest.
    if [ -n "${child:-}" ]; then kill -KILL "$child" 2>/dev/null || true; fi
    while read -r _ folder; do
        for attempt in $(seq 120); do
            [ -d "$folder/$name" ] || break
            find "$folder/$name" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.5
        done
        if [ -d "$folder/$name" ]; then echo "Could not remove $folder/$name." >&2; status=1; fi
    done <<<"$(own_cgroups)"
    rm -rf "$VPA_E2E_SANDBOX"
    exit $status
}

stage=$1
shift
case $stage in
run)
    VPA_E2E_SANDBOX=$(mktemp -d /tmp/vpa-e2e.XXXXXX)
    export VPA_E2E_SANDBOX TMPDIR=$VPA_E2E_SANDBOX
    name=$(basename "$VPA_E2E_SANDBOX")
    trap clean_up EXIT
    trap 'exit 130' INT TERM
    "$self" cgroups "$name" "$@" &
    child=$!
    while [ "$(readlink /proc/$child/ns/user)" = "$(readlink /proc/self/ns/user)" ]; do sleep 0.05; done
    echo '0 0 65536' >/proc/$child/gid_map
    echo '0 0 65536' >/proc/$child/uid_map
    status=0
    wait $child || status=$?
    child=
    exit $status
    ;;
cgroups)
    enter_new_cgroups "$1"
    exec unshare --mount "$self" hide-cgroups "${@:2}"
    ;;
hide-cgroups)
    umount -Rl /sys/fs/cgroup
    exec unshare --user "$self" await-ids "$@"
    ;;
await-ids)
    until grep -q . /proc/self/uid_map; do sleep 0.05; done
    exec unshare --net --mount --pid --ipc --uts --cgroup --fork --kill-child --mount-proc "$self" inside "$@"
    ;;
inside)
    mount -t sysfs -o ro,nosuid,nodev,noexec sysfs /sys
    mount_private_views
    mount --bind /proc/sys /proc/sys
    mount --bind /proc/sys/net /proc/sys/net
    mount -o remount,bind,ro /proc/sys
    ip link set lo up
    # The kubernetes Service, the control plane and the nodes. With no route out, cAdvisor's probes of
    # cloud metadata addresses never leave this namespace.
    for address in 10.96.0.1 10.200.0.{1,2,3}; do ip address add "$address/32" dev lo; done
    exec catatonit -- "$@"
    ;;
node)
    enter_new_cgroups "$1"
    exec unshare --mount --uts --cgroup "$self" inside-node "$@"
    ;;
inside-node)
    umount -Rl /sys/fs/cgroup
    mount_private_views
    mount --make-rshared /
    hostname "$1"
    exec "${@:2}"
    ;;
*)
    echo "Usage: $0 run COMMAND..." >&2
    exit 2
    ;;
esac
