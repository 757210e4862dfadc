#!/bin/sh
# Runs the README's commands and `make deb` in a Debian 12 that has only make, then uses each package
# in another such root. It must be run as root. SKIP_TESTS=1 leaves out `make test`.
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

"$repo/scripts/install-packages" debootstrap

# inside ROOT SCRIPT. Its mounts and processes end with it.
inside() {
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child sh -euc '
    mount --bind "$1" "$1"
    mount -t proc proc "$1/proc"
    mount --rbind /dev "$1/dev"
    mount --rbind /sys "$1/sys"
    exec chroot "$1" env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin \
      DEBIAN_FRONTEND=noninteractive sh -euxc "$2"' sh "$@"
}

debootstrap --variant=minbase --include=make bookworm builder
cp /etc/hosts builder/etc
cp -a builder user

mkdir builder/podemu
git -C "$repo" ls-files -z | tar -C "$repo" --null -T - -c | tar -C builder/podemu -x
inside "$scratch/builder" "cd /podemu; scripts/install-toolchain; make demo; make deb"
[ -n "${SKIP_TESTS:-}" ] || inside "$scratch/builder" "cd /podemu; make test"

cp builder/podemu/build/packages/*.deb user
install="apt-get install -y -qq --no-install-recommends"
inside "$scratch/user" "apt-get update -qq; $install /podemu_*.deb"
packaged() { inside "$scratch/user" "podemu $*"; }
agrees true "$transformer" packaged

cp -r "$repo/scripts" user
inside "$scratch/user" "/scripts/install-toolchain; $install /libpodemu-dev_*.deb
  cmake -S /usr/share/podemu/examples -B /examples
  cmake --build /examples
  mpirun --oversubscribe --allow-run-as-root -n 8 /examples/regression"
