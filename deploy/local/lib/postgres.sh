# shellcheck shell=bash
# A private Postgres.

# If the instance has a file `clock` when Postgres starts, its clock follows the offset in that file, such as +365d.
postgres_tool() {
  local clock=()
  if [[ -f $DIR/clock ]]; then
    clock=(LD_PRELOAD="$(faketime -f +0 printenv LD_PRELOAD)" FAKETIME_TIMESTAMP_FILE="$DIR/clock" FAKETIME_NO_CACHE=1
      FAKETIME_DONT_FAKE_MONOTONIC=1)
  fi
  (cd "$DIR" && "${AS_OWNER[@]}" -i PATH="$PATH" LC_ALL=C "${clock[@]}" "$(postgres_folder)/$1" "${@:2}")
}

postgres_running() { alive "$DIR/postgres/postmaster.pid" "$DIR/postgres"; }

# postgres_url DATABASE
postgres_url() { echo "postgres://carteiro:$PASSWORD@127.0.0.1:$(port postgres)/$1"; }

# Built aside and moved into place, so that an interrupted first start leaves nothing half made.
postgres_create() {
  local new=$DIR/postgres.new options=(--auth=scram-sha-256) locale=C
  # A debug build spends a tenth of a second on each SCRAM handshake.
  if is_test_instance; then options=(--auth=md5 --no-sync); fi
  if [[ $(locale -a) =~ C\.(UTF-8|utf8)|en_US\.(UTF-8|utf8) ]]; then locale=${BASH_REMATCH[0]}; fi
  rm -rf "$new"
  postgres_tool initdb -D "$new" -U carteiro --pwfile="$DIR/password" -E UTF8 --locale="$locale" "${options[@]}" >/dev/null
  postgres_tool postgres --single -D "$new" -c log_checkpoints=off postgres <<<'CREATE DATABASE carteiro' >/dev/null
  echo "include 'local.conf'" >>"$new/postgresql.conf"
  mv "$new" "$DIR/postgres"
}

postgres_settings() {
  echo "listen_addresses = '127.0.0.1'"
  echo "port = $(claim_port postgres)"
  echo "unix_socket_directories = ''"
  case $NAME in
    test*)
      printf '%s\n' 'fsync = off' 'full_page_writes = off' 'max_connections = 500' 'max_locks_per_transaction = 256' \
        'ssl = on' "ssl_cert_file = '$DIR/tls/server.pem'" "ssl_key_file = '$DIR/tls/server.key'"
      ;;
    bench*) echo "shared_preload_libraries = 'pg_stat_statements'" ;;
  esac
}

postgres_start() {
  if postgres_running; then return; fi
  [[ -d $DIR/postgres ]] || postgres_create
  postgres_settings >"$DIR/postgres/local.conf"
  give_to_owner "$DIR/postgres/local.conf"
  postgres_tool pg_ctl start -D "$DIR/postgres" -l "$DIR/postgres.log" --wait --timeout=300 --silent </dev/null >/dev/null ||
    die "Postgres did not start: $(tail -n 20 "$DIR/postgres.log")"
}

postgres_stop() { end "$DIR/postgres/postmaster.pid" "$DIR/postgres" INT; }

postgres_kill() { end "$DIR/postgres/postmaster.pid" "$DIR/postgres" QUIT; }
