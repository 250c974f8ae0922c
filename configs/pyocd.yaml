# pyOCD would switch a J-Link's target supply on as it connects, and off as it leaves.
# Not with -O: pyOCD 0.47 then takes "false" as text, which counts as true.
jlink.power: false
