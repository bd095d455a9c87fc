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

# The mounts end with the command. $ORIGIN needs /proc.
inside() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"' \
    "$root" env -i HOME=/root PATH=/opt/rocm/bin:/opt/rust/bin:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin "$@"
}
