#!/bin/sh
# Installs or upgrades the service from this source tree. It keeps the config and the store.
# With --hubs, it also lets the service switch the power of USB hubs' ports.
set -eu
case "$*" in
"" | --hubs) ;;
*) echo "Usage: sudo $0 [--hubs]" >&2; exit 2 ;;
esac
[ "$(id -u)" = 0 ] || { echo "Run this as root: sudo $0" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
umask 022

"${PYTHON:-/usr/bin/python3}" -m venv /opt/pmu-bridge
/opt/pmu-bridge/bin/pip install --quiet --disable-pip-version-check "$here/.."
ln -sf /opt/pmu-bridge/bin/pmu-bridge /usr/local/bin/pmu-bridge

groupadd --force --system dialout
groupadd --force --system plugdev
install -D -m 644 "$here/70-pmu-bridge.rules" /etc/udev/rules.d/70-pmu-bridge.rules
hubs=/etc/udev/rules.d/70-pmu-bridge-hubs.rules
if [ "$*" = --hubs ] && [ ! -e "$hubs" ]; then
    install -m 644 "$here/70-pmu-bridge-hubs.rules" "$hubs"
fi
udevadm control --reload
udevadm trigger --subsystem-match=usb --subsystem-match=tty --subsystem-match=hidraw

config=/etc/pmu-bridge/pmu-bridge.toml
[ -e "$config" ] || install -D -m 644 "$here/pmu-bridge.toml" "$config"
for file in "$here"/../configs/*.jlink "$here/../configs/pyocd.yaml"; do
    [ -e "/etc/pmu-bridge/${file##*/}" ] || install -m 644 "$file" /etc/pmu-bridge
done
install -m 644 "$here/pmu-bridge.service" /etc/systemd/system/pmu-bridge.service
systemctl daemon-reload
systemctl enable pmu-bridge
systemctl restart pmu-bridge
echo "pmu-bridge is running. Its config is $config; try: pmu-bridge boards"
