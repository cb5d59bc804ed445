#!/usr/bin/env bash
# Prints the first of the end-to-end test's needs that this host does not meet, or nothing.
unmet() { echo "$1"; exit 0; }

[ "$(uname -s)" = Linux ] || unmet "Linux"
[ "$(id -u)" = 0 ] || unmet "root"
grep -Eqs '^ID=debian$' /etc/os-release || unmet "Debian, whose packages make the base image"
grep -Eq '^[0-9]+:memory:' /proc/self/cgroup || unmet "cgroup v1"
while IFS=: read -r _ controllers path; do
    folder=/sys/fs/cgroup/${controllers#name=}$path
    [ -z "$controllers" ] || [ -w "$folder" ] || unmet "the right to make cgroups in $folder"
done </proc/self/cgroup
unshare --mount true 2>/dev/null || unmet "the right to make mount namespaces"
unshare --user --map-root-user --net --mount --pid --cgroup --fork --mount-proc true 2>/dev/null ||
    unmet "user, network, PID and cgroup namespaces"
grep -qw overlay /proc/filesystems || unmet "a kernel with overlayfs loaded"
[ "$(awk '/^MemAvailable:/ {print $2}' /proc/meminfo)" -ge $((3 * 1024 * 1024)) ] || unmet "3 GiB of free memory"
for folder in /tmp "$HOME"; do
    [ "$(df --output=avail -BG "$folder" | tr -dc 0-9)" -ge 6 ] || unmet "6 GiB of free disk in $folder"
done
