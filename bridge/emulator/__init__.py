"""QEMU's Cortex-M55 running real code, with a PMU that counts its instructions."""
