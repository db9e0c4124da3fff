#!/usr/bin/env bash
# What the scripts that start servers share.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hferry

# choose_port PORT|auto: sets $port. The daemons inherit the lock on a block, which keeps it theirs until they end.
choose_port() {
  port=$1
  [ "$port" = auto ] || return 0
  local first=${RIG_FIRST_PORT:-23000} block
  for port in $(seq "$first" 20 $((first + 980))); do
    block=$(seq "$port" $((port + 19)) | xargs printf '%04X|')
    if grep -qsE "^ *[0-9]+: [0-9A-F]+:(${block%|}) " /proc/net/tcp /proc/net/tcp6; then continue; fi
    exec 8>"$cache/port-$port"
    if flock -n 8; then return; fi
  done
  echo "no free block of ports from $first: set RIG_FIRST_PORT" >&2
  exit 1
}
