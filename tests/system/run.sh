#!/bin/bash
# Usage: run.sh [PYTEST OPTIONS]. Installs this tree in a Debian guest and runs check_*.py there.
# Each layer of the guest stays in $GUEST_CACHE until its inputs change. Its disk forgets each run.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tree=$(realpath "$here/../..")
cache=$(realpath -m "${GUEST_CACHE:-$tree/build/guest}")
share=$cache/share
# A guest keeps about one core busy, so two share the whole suite. A selection needs only one.
guests=${GUESTS:-$(($# == 0 && $(nproc) > 1 ? 2 : 1))}
mkdir -p "$share"
exec 9> "$cache/lock"
flock --nonblock 9 || { echo "Another run is using $cache." >&2; exit 2; }

# layer NAME INPUT...: calls build_NAME, unless it last succeeded with these files.
layer() {
    local stamp=$cache/$1.stamp digest
    digest=$(find "${@:2}" -type f -print0 | sort -z | xargs -0 cat | sha256sum)
    [ -e "$stamp" ] && [ "$(cat "$stamp")" = "$digest" ] && return
    echo "Building the $1."
    rm -f "$stamp"
    "build_$1"
    echo "$digest" > "$stamp"
}

build_guest() { "$here/build-guest.sh" "$cache"; }

build_packages() {
    rm -rf "$share/wheels" "$share/debs"
    "$tree/.venv/bin/pip" --quiet --disable-pip-version-check download --dest "$share/wheels" \
        --python-version 3.11 --only-binary :all: "$tree" hatchling pytest pytest-asyncio \
        pytest-timeout pyocd
    mkdir "$share/debs"
    (cd "$share/debs" && apt-get -qq download uhubctl libusb-1.0-0)
}

# on_host ROOT COMMAND: runs it in that tree at the host's speed, with no systemd or udev to call.
on_host() {
    mkdir -p "$share/idle"
    ln -sf /bin/true "$share/idle/udevadm"
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'mount --bind -o ro "$0" "$1/share"; mount -t proc proc "$1/proc"
        exec chroot "$1" env -i PATH=/share/idle:/usr/sbin:/usr/bin HOME=/root SYSTEMD_OFFLINE=1 \
            PIP_NO_INDEX=1 PIP_FIND_LINKS=/share/wheels sh -ec "$2"' "$share" "$@"
}

build_tools() {
    on_host "$cache/root" 'rm -rf /opt/tools; python3 -m venv --clear /opt/pyocd
        /opt/pyocd/bin/pip install --quiet pyocd
        ln -sf /opt/pyocd/bin/pyocd /usr/local/bin/pyocd
        /opt/pyocd/bin/pip install --quiet --target /opt/tools pytest pytest-asyncio pytest-timeout'
}

# An install, then an upgrade. A check repeats the part that needs systemd and udev in the guest.
build_disk() {
    rm -rf --one-file-system "$cache/installed" "$cache/root.img"
    cp -a "$cache/root" "$cache/installed"
    for _ in install upgrade; do
        on_host "$cache/installed" /share/source/systemd/install.sh > /dev/null
    done
    mke2fs -q -t ext4 -d "$cache/installed" "$cache/root.img" 2G
    rm -rf --one-file-system "$cache/installed"
}

# Emulated, since KVM can hang without a word inside another virtual machine.
# numpy needs a newer processor than QEMU's default.
boot() {
    TMPDIR=$cache timeout --foreground 3600 qemu-system-x86_64 -accel tcg -M q35 -cpu Nehalem \
        -m 1536 -smp 2 -nodefaults -nic none -display none -no-reboot -serial stdio \
        -kernel "$cache/vmlinuz" -initrd "$cache/initrd" \
        -append "console=ttyS0 quiet panic=-1 mitigations=off systemd.show_status=0 \
            systemd.default_timeout_start_sec=600 systemd.setenv=GUEST=$1 systemd.setenv=GUESTS=$guests" \
        -drive "file=$cache/root.img,format=raw,if=virtio,snapshot=on" \
        -virtfs "local,path=$share,mount_tag=share,security_model=none,readonly=on" \
        < /dev/null | tee "$cache/console-$1.log" | sed -u "s/^/$1| /"
}

product=(pyproject.toml README.md bridge firmware_protocol systemd configs)
rm -rf "$share/source" "$cache"/console-*.log
mkdir "$share/source"
tar -C "$tree" --exclude __pycache__ -c "${product[@]}" tests/system tests/support |
    tar -C "$share/source" -x
printf '%s\n' "$@" > "$share/options"

layer guest "$here/build-guest.sh"
layer packages "$tree/pyproject.toml" "$here/run.sh"
layer tools "$cache/guest.stamp" "$here/run.sh"
layer disk "$cache"/{guest,packages,tools}.stamp "${product[@]/#/$share/source/}"

# Not with &, which would make the guests deaf to Ctrl-C.
export -f boot
export cache share guests
seq "$guests" | xargs -P 0 -I {} bash -c 'boot {}'
passed=$(cat "$cache"/console-*.log | grep -ac 'GUEST_EXIT=0' || true)
echo "$passed of $guests guests passed, in $SECONDS s. Logs: $cache/console-*.log"
[ "$passed" = "$guests" ]
