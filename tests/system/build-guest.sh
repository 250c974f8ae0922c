#!/bin/bash
# Usage: build-guest.sh FOLDER. Makes a Debian guest there: vmlinuz, initrd and the tree root/.
set -euo pipefail
out=$(realpath "$1")
scratch=$(mktemp -d "$out/build.XXXXXX")
trap 'rm -rf --one-file-system "$scratch"' EXIT
chmod 755 "$scratch"
cd "$scratch"

package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/{print $2}')
version=${package#linux-image-}
apt-get download "$package" busybox-static
dpkg-deb -x "$package"_*.deb kernel
dpkg-deb -x busybox-static_*.deb busybox
depmod -b kernel "$version"
modules() {
    modprobe -d kernel -S "$version" -a --show-depends "$@" | awk '$1=="insmod" && !seen[$2]++{print $2}'
}

# Debian builds the drivers of the root disk as modules.
mkdir -p initrd/{bin,dev,new}
cp busybox/bin/busybox initrd/bin/
{
    echo '#!/bin/busybox sh'
    for module in $(modules virtio_pci virtio_blk crc32c_generic ext4); do
        cp "$module" initrd/
        echo "/bin/busybox insmod /${module##*/} 2>/dev/null"
    done
    echo '/bin/busybox mount -t devtmpfs dev /dev'
    echo '/bin/busybox mount -t ext4 /dev/vda /new'
    echo 'exec /bin/busybox switch_root /new /lib/systemd/systemd'
} > initrd/init
chmod +x initrd/init
(cd initrd && find . | cpio -o -H newc --quiet) > "$out/initrd"
cp "kernel/boot/vmlinuz-$version" "$out/vmlinuz"

# No libusb here: the install command must bring all that the daemon needs.
mmdebstrap --variant=essential \
    --include=systemd,systemd-sysv,udev,dbus,kmod,mount,passwd,libstdc++6,python3-venv,modemmanager,mosquitto \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' bookworm root
for module in $(modules dummy_hcd libcomposite usb_f_acm usb_f_fs cdc_acm ftdi_sio \
    usbhid hid_generic usb_f_hid 9p 9pnet_virtio autofs4); do
    install -D -m 644 "$module" "root/usr/lib/modules/${module#*/lib/modules/}"
done
cp kernel/lib/modules/"$version"/modules.{order,builtin*} "root/usr/lib/modules/$version/"
depmod -b root "$version"

mkdir root/share
cat > root/etc/systemd/system/system-test.service <<'UNIT'
[Unit]
After=basic.target dbus.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=exec
ExecStartPre=modprobe -a 9pnet_virtio 9p
ExecStartPre=mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,ro share /share
ExecStart=bash -c 'bash /share/source/tests/system/guest.sh; echo GUEST_EXIT=$$?'
StandardOutput=tty
TTYPath=/dev/ttyS0
[Install]
WantedBy=multi-user.target
UNIT
systemctl --root=root enable system-test.service
systemctl --root=root disable ModemManager.service mosquitto.service
systemctl --root=root mask serial-getty@ttyS0.service getty.target
rm -rf --one-file-system "$out/root"
mv root "$out/root"
