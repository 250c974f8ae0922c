#!/bin/sh
# Installs or upgrades the service from this source tree. It keeps the config and the store.
set -eu
[ "$(id -u)" = 0 ] || { echo "Run this as root: sudo $0" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
umask 022

"${PYTHON:-/usr/bin/python3}" -m venv /opt/pmu-bridge
/opt/pmu-bridge/bin/pip install --quiet --disable-pip-version-check "$here/.."
ln -sf /opt/pmu-bridge/bin/pmu-bridge /usr/local/bin/pmu-bridge

groupadd --force --system dialout
groupadd --force --system plugdev
install -D -m 644 "$here/70-pmu-bridge.rules" /etc/udev/rules.d/70-pmu-bridge.rules
udevadm control --reload
udevadm trigger --subsystem-match=usb --subsystem-match=tty

config=/etc/pmu-bridge/pmu-bridge.toml
[ -e "$config" ] || install -D -m 644 "$here/pmu-bridge.toml" "$config"
install -m 644 "$here/pmu-bridge.service" /etc/systemd/system/pmu-bridge.service
systemctl daemon-reload
systemctl enable pmu-bridge
systemctl restart pmu-bridge
echo "pmu-bridge is running. Its config is $config; try: pmu-bridge boards"
