#!/bin/bash
# Usage: run.sh [PYTEST OPTIONS]. Installs this tree in a Debian guest and runs check_*.py there.
# The guest and the wheels stay in $GUEST_CACHE. The guest's disk forgets each run.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tree=$here/../..
cache=$(realpath -m "${GUEST_CACHE:-$tree/build/guest}")
share=$cache/share
mkdir -p "$share"

stale() { ! cmp -s "$1" "$cache/$2.stamp"; }

if stale "$here/build-guest.sh" guest; then
    "$here/build-guest.sh" "$cache"
    cp "$here/build-guest.sh" "$cache/guest.stamp"
fi
if stale "$tree/pyproject.toml" wheels; then
    rm -rf "$share/wheels" "$share/tools"
    pip=("$tree/.venv/bin/pip" --quiet --disable-pip-version-check)
    "${pip[@]}" download --dest "$share/wheels" --python-version 3.11 --only-binary :all: \
        "$tree" hatchling
    "${pip[@]}" install --target "$share/tools" pytest pytest-asyncio pytest-timeout
    cp "$tree/pyproject.toml" "$cache/wheels.stamp"
fi

rm -rf "$share/source"
mkdir "$share/source"
tar -C "$tree" --exclude __pycache__ -c pyproject.toml README.md bridge firmware_protocol systemd \
    tests/system | tar -C "$share/source" -x
printf '%s\n' "$@" > "$share/options"

# Emulated, since KVM can hang without a word inside another virtual machine.
# numpy needs a newer processor than QEMU's default.
TMPDIR=$cache timeout --foreground 3600 qemu-system-x86_64 -accel tcg -M q35 -cpu Nehalem \
    -m 1536 -smp 2 -nodefaults -nic none -display none -no-reboot -serial stdio \
    -kernel "$cache/vmlinuz" -initrd "$cache/initrd" \
    -append 'console=ttyS0 quiet panic=-1 mitigations=off systemd.show_status=0' \
    -drive "file=$cache/root.img,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=$share,mount_tag=share,security_model=none,readonly=on" \
    < /dev/null | tee "$cache/console.log"
grep -aq 'GUEST_EXIT=0' "$cache/console.log"
