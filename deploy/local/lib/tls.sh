# shellcheck shell=bash
# A private CA, and a certificate from it for localhost and 127.0.0.1.

make_certificates() {
  local tls=$DIR/tls key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650)
  if [[ -s $tls/server.pem ]]; then return; fi
  mkdir -p "$tls"
  {
    openssl req -x509 "${key[@]}" -subj '/CN=Carteiro test CA' -keyout "$tls/ca.key" -out "$tls/ca.pem" &&
      openssl req -x509 "${key[@]}" -subj /CN=localhost -CA "$tls/ca.pem" -CAkey "$tls/ca.key" \
        -addext 'basicConstraints=critical,CA:FALSE' -addext 'subjectAltName=DNS:localhost,IP:127.0.0.1' \
        -keyout "$tls/server.key" -out "$tls/server.pem"
  } 2>"$tls/openssl.log" || die "openssl failed: $(<"$tls/openssl.log")"
  chmod 600 "$tls"/*.key
  give_to_owner "$tls"
}
