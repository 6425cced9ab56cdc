#!/bin/sh
# The virtual machine's only program. It runs a test's script, and sends the results out as a tar
# archive on the serial port that the kernel's command line names as RESULTS.

/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /out
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
cd /out || exit

sh /record.sh

stty -F "/dev/$RESULTS" raw
tar -cz . >"/dev/$RESULTS"
poweroff -f
