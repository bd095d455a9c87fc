# shellcheck shell=bash
# A minimal Debian system in the folder $root, for the scripts beside this one. Needs root, and tests/packages.sh.

# Makes it anew from the suite $1, on the mirror that this machine uses.
make_root() {
  local own mirror
  install_packages debootstrap
  # shellcheck source=/dev/null
  own=$(. /etc/os-release && echo "$VERSION_CODENAME")
  # shellcheck disable=SC2016 # These are apt's fields.
  mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | sed -n "s|^$own ||p" | sed -n 1p)
  rm -rf "${root:?}"
  mkdir -p "$root"
  show debootstrap --variant=minbase "$1" "$root" "${mirror%/}" >/dev/null
}

# The mounts end with the command. $ORIGIN needs /proc, and a process in a chroot could make no user namespace.
inside() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  unshare --mount sh -ec 'mount --rbind "$0" "$0"; cd "$0"; mount -t proc proc proc; mount --rbind /dev dev
    pivot_root . mnt; umount --lazy /mnt; cd /; exec "$@"' \
    "$root" env -i HOME=/root PATH=/opt/rocm/bin:/opt/rust/bin:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin "$@"
}

apt_install() {
  inside DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}
