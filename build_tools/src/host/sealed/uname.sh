#!/bin/sh
# Answers the same on every machine.
wanted=
for option; do
  case $option in
  --all) wanted=${wanted}a ;;
  --kernel-name) wanted=${wanted}s ;;
  --nodename) wanted=${wanted}n ;;
  --kernel-release) wanted=${wanted}r ;;
  --kernel-version) wanted=${wanted}v ;;
  --machine) wanted=${wanted}m ;;
  --processor) wanted=${wanted}p ;;
  --hardware-platform) wanted=${wanted}i ;;
  --operating-system) wanted=${wanted}o ;;
  - | -*[!asnrvmpio]* | [!-]*)
    echo "uname: unknown option $option" >&2
    exit 1
    ;;
  *) wanted=$wanted${option#-} ;;
  esac
done
case $wanted in *a*) wanted=snrvmo ;; esac
said=
for field in s:Linux n:@host@ r:4.18.0 'v:#1' m:x86_64 p:x86_64 i:x86_64 o:GNU/Linux; do
  case ${wanted:-s} in *"${field%%:*}"*) said="$said ${field#*:}" ;; esac
done
echo "${said# }"
