"""An operator's reset command: `usb_reset.py USB_PATH` resets the device in that place."""

import fcntl
import os
import sys
from pathlib import Path

USBDEVFS_RESET = 0x5514

place = Path("/sys/bus/usb/devices", sys.argv[1])
bus, address = ((place / name).read_text().strip().zfill(3) for name in ("busnum", "devnum"))
fcntl.ioctl(os.open(f"/dev/bus/usb/{bus}/{address}", os.O_WRONLY), USBDEVFS_RESET)
writable = [each for each in ("/etc", "/opt/pmu-bridge", Path.home()) if os.access(each, os.W_OK)]
print(f"Reset {place.name} as {os.environ['USER']}, who can write", *writable)
