#!/bin/sh
# What test_old_kernel.py records in its guests.
set -x

/rec -o spin.rec /spin 500
/rec -o zero.rec dd if=/dev/zero of=/dev/null bs=1M count=1000
/rec -o calls.rec --off-cpu -e 'raw_syscalls:*' /syscalls 10
/rec -o wakeups.rec --switch-events -e sched:sched_waking /pingpong 10 >tids
/rec -o stat.rec --stat -e task-clock,page-faults /spin 100
/rec -o kprobe.rec -e kprobe:write_null,kretprobe:write_null sh -c '/exact 30 2; /exact 30'
/rec -o uprobe.rec -e uprobe:/exact:step,uretprobe:/exact:step sh -c '/exact 30 2; /exact 30'
/rec -o spans.rec --trace handle --off-cpu --locks --syscalls --argv \
	sh -c 'echo four >log; /server 100; true'
/rec -o function.rec -e ftrace:function --filter 'ip == write_null' /exact 30 2
/rec -o group.rec -e '{cpu-clock,page-faults}:S' /spin 100
/rec -o dwarf.rec --call-graph dwarf /spin 100
/rec -o hardware.rec --stat -e cycles,instructions -e r8,r8,r8,r8,r11,r11,r11,r11 /spin 200
for kind in signal clock thread realigned big; do
	/rec -o $kind.rec /stacks $kind
done
/rec -o clock-fp.rec --call-graph fp /stacks clock
/rec -o leaf.rec --call-graph fp /leaf 10
for mode in pruned fp; do
	/rec -o python-$mode.rec --call-graph $mode /usr/bin/python3.11 -S /app.py kinds 0.4
done
/rec -o python-waits.rec --off-cpu --syscalls sh -c '/usr/bin/python3.11 -S /app.py naps 5; true'
if grep -qw sve /proc/cpuinfo; then
	/rec -o vectors.rec /vectors
	/rec -o vectors-dwarf.rec --call-graph dwarf /vectors
fi
grep -i ' [tw] ' /proc/kallsyms >kallsyms
