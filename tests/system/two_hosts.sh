#!/bin/sh
# Runs mpirun's arguments on two hosts joined by a cable, four processes each. It must start in
# network, mount and UTS namespaces of its own, which become the first host.
set -eu

if [ "$1" = 10.77.0.2 ]; then # mpirun calls this in place of ssh.
  shift
  exec ip netns exec second unshare --uts --ipc sh -c \
    "hostname second; mount -t tmpfs tmpfs /dev/shm; $*"
fi

hostname first
mount -t tmpfs tmpfs /run
ip netns add second
ip link add cable type veth peer name cable netns second
ip address add 10.77.0.1/24 dev cable
ip -n second address add 10.77.0.2/24 dev cable
for device in lo cable; do
  ip link set $device up
  ip -n second link set $device up
done
mpirun --allow-run-as-root --oversubscribe --bind-to none --host 10.77.0.1:4,10.77.0.2:4 -n 8 \
  --mca plm_rsh_agent "$0" --mca pml ob1 --mca btl self,vader,tcp --mca mpi_yield_when_idle 1 "$@"
awk '$1 == "cable:" { print "bytes on the cable:", $2 + $10 }' /proc/net/dev >&2
