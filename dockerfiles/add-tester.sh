#!/bin/sh
# Adds the user `tester`, who may open GPU devices. Its id is that of GitHub's runner, who owns the mounted workspace.
set -eu
for group in video render; do
  groupadd --force --system "$group"
done
useradd --create-home --uid 1001 --groups video,render --shell /bin/bash tester
