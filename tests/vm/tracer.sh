#!/bin/sh
# What test_tracer.py records in its guests, with the PMU of tracer.c.
# The quoted scripts are for the shells that rec starts, whose parent it is.
# shellcheck disable=SC2016
set -x

export WRITTEN=/sys/module/tracer/parameters/written
CONTROL=--control=fifo:/tmp/control,/tmp/ack

# record NAME ARGUMENTS: on CPU 0, unless the command moves.
record() {
	name=$1
	shift
	echo 0 >$WRITTEN
	taskset 1 /rec -o "$name.rec" "$@" 2>"$name.log"
	echo $? >"$name.status"
	cat $WRITTEN >"$name.written"
}

# as_user NAME LOCKABLE_KIB ARGUMENTS
as_user() {
	name=$1 lockable=$2
	shift 2
	echo 0 >$WRITTEN
	su user -c "ulimit -l $lockable; /rec -o $name.rec $*" 2>"$name.log"
	echo $? >"$name.status"
	cat $WRITTEN >"$name.written"
}

# `tell COMMAND` gives it to rec, and returns when it has taken effect.
cat >/bin/tell <<'END'
echo "$1" >/tmp/control
head -c 5 /tmp/ack >/dev/null
END
chmod +x /bin/tell
mkfifo /tmp/control /tmp/ack /tmp/go /tmp/ready
mkdir /etc
echo user:x:1000:1000::/:/bin/sh >/etc/passwd
chmod a+rwx / /out

clock() {
	record clock -e tracer/bytes=11/u -C 0 $CONTROL sh -c '/spin 5; tell disable; sleep 1; tell enable'
}

# This guest's clock is the host's, and its CPUs are slow.
if [ "$(nproc)" = 2 ]; then
	insmod /tracer.ko tick_ns=2000000
	clock
	record moving -e tracer//u sh -c '/spin 30; taskset 2 /spin 30'
	record all -e tracer//u -a /spin 100
	record one -e tracer//u -C 1 taskset 2 /spin 30
	record both -e tracer//u -S -a /spin 100

	/exact 30000 3 wait </tmp/go >/tmp/ready &
	exec 3>/tmp/go
	head -n 1 /tmp/ready >/dev/null
	(tell ping && echo go >&3) &
	record threads -e tracer//u --per-thread -p "$(pidof exact)" $CONTROL
	exec 3>&-
	wait

	echo 0 >/sys/devices/system/cpu/cpu1/online
	record online -e tracer/bytes=11/u -a $CONTROL sh -c \
		'echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 1; tell ping; sleep 0.2'
	dmesg >kernel.log
	exit
fi

insmod /tracer.ko
clock
record wrap -e tracer//u -m ,16 /spin 30
record beside -e tracer/bytes=101/u,cpu-clock:u /spin 100
record thread -e tracer//u --per-thread -m ,16 /spin 30

/crowd 2 4 </tmp/go >/tmp/ready &
exec 3>/tmp/go
head -n 1 /tmp/ready >/dev/null
record crowd -e tracer/bytes=101/u -p $! sh -c 'echo 5000 >&3; sleep 0.1'
exec 3>&-
kill $!

for term in bytes=1001 quiet; do
	record "full-$term" -e tracer/$term/u -m ,16 $CONTROL sh -c \
		'kill -STOP $PPID; /spin 30; kill -CONT $PPID; tell ping; /spin 30'
done
record paused -e tracer//u -m ,16 $CONTROL sh -c \
	'kill -STOP $PPID; /spin 30; echo disable >/tmp/control; kill -CONT $PPID
	head -c 5 /tmp/ack >/dev/null; tell ping; tell ping; /spin 10; cat $WRITTEN >paused.before
	tell enable; /spin 10'

# Nothing reads the output until more has been traced than the queue holds.
echo 0 >$WRITTEN
/rec -o - -e tracer/bytes=3001/u sh -c \
	'/spin 2200; grep VmHWM /proc/$PPID/status >blocked.memory; echo >/tmp/go' 2>blocked.log |
	(read -r _ </tmp/go && cat >blocked.rec)
cat $WRITTEN >blocked.written

record killed -e tracer//u sh -c '/spin 30; cat $WRITTEN >killed.before; sleep 1; kill -9 $PPID'
record killed-slow -e tracer/bytes=11/u -C 0 sh -c \
	'sleep 1; cat $WRITTEN >killed-slow.before; sleep 1; kill -9 $PPID'
record limited -e tracer//u -m ,16 -z0 --max-size 200K /spin 100
record by-size -e tracer//u -m ,16 -z0 --switch-output=100K /spin 60
record by-time -e tracer/bytes=11/u -a --switch-output=1s sleep 2.5
record by-signal -e tracer/bytes=101/u --switch-output $CONTROL sh -c \
	'/spin 20; kill -USR2 $PPID; tell ping; /spin 20'

# A ring lasts 65 ms.
for head in bytes=101 bytes=101,wraps; do
	record "snapshots-$head" -e tracer/$head/u -Se -m ,16 $CONTROL sh -c \
		'/spin 5; tell snapshot; /spin 5; kill -USR2 $PPID; tell ping; /spin 200; tell snapshot'
	record "unasked-$head" -e tracer/$head/u -S10000 /spin 100
done
record asked -e tracer/bytes=101/u -S $CONTROL sh -c '/spin 5; tell snapshot; /spin 5'
record dying -e tracer/bytes=101/u -S $CONTROL sh -c \
	'/spin 5; tell snapshot; kill -STOP $PPID; /spin 5; kill -USR2 $PPID
	(sleep 0.1; kill -CONT $PPID) &'
for option in overwrite switch-output; do
	record $option -e tracer/bytes=101/u,cpu-clock:u -S -m ,16 --$option $CONTROL sh -c \
		'/spin 100; tell snapshot; /spin 20'
done

record filters -e tracer/ranges/ --filter 'filter hot @ /spin, tracestop vfs_read' /spin 5
grep -w vfs_read /proc/kallsyms >kallsyms
record refused -e tracer//u --filter 'start hot @ /spin' /spin 5
record busy -e tracer//u /rec -o /tmp/inner.rec -e tracer//u /spin 5

as_user user 8192 -e tracer// /spin 30
as_user short 0 -e tracer// /spin 30
as_user greedy 0 -e tracer// -m ,16M /spin 5
as_user crowded 0 -e dummy -m 64 /rec -o second.rec -e tracer/bytes=101/ /spin 30

for pmu in intel_pt arm_spe_0; do
	rmmod tracer
	insmod /tracer.ko name=$pmu
	record $pmu -e $pmu//u /spin 10
done
dmesg >kernel.log
