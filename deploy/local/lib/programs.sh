# shellcheck shell=bash
# Finds programs whose packages keep them off PATH.

# Prints the folder of `initdb`: the newest of Debian's, Red Hat's, or the one on PATH.
postgres_bin() {
  local found
  found=$(find /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb 2>/dev/null | sort -V | tail -n 1) || true
  [[ -n $found ]] || found=$(command -v initdb) || return
  dirname "$found"
}

# Prints the folder of `rabbitmq-server`. Debian's wrapper on PATH would switch to the system's own node.
rabbitmq_bin() {
  local found=/usr/lib/rabbitmq/bin/rabbitmq-server
  [[ -x $found ]] || found=$(command -v rabbitmq-server) || return
  dirname "$found"
}
