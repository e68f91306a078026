# shellcheck shell=bash
# The demo's tenant, endpoints and history, made through the API. Each step is skipped if an earlier run did it.

# call METHOD PATH [BODY]: prints the answer, and fails unless it is a success.
call() {
  local answer
  answer=$(curl --silent --show-error --noproxy '*' --max-time 60 --fail-with-body --request "$1" "$URL$2" \
    --header "Authorization: Bearer $CARTEIRO_OPERATOR_KEY" --header 'Content-Type: application/json' ${3:+--data "$3"} 2>&1) ||
    die "$1 $2: $answer"
  echo "$answer"
}

exists() { (call GET "$1") &>/dev/null; }

# member NAME: the first string of that name in the JSON on standard input.
member() {
  local pattern="\"$1\": ?\"([^\"]*)\""
  [[ $(cat) =~ $pattern ]] && echo "${BASH_REMATCH[1]}"
}

ensure_tenant() {
  exists /v1/tenants/demo || call POST /v1/tenants '{"name":"Demo","alias":"demo"}' >/dev/null
  TENANT=$(call GET /v1/tenants/demo | member tenant_key)
}

# Where the key of an endpoint is kept. Another database has another tenant, and so other endpoints.
endpoint_file() { echo "$DIR/$1-$TENANT.endpoint"; }

endpoint_path() { echo "/v1/endpoints/$(<"$(endpoint_file "$1")")"; }

has_endpoint() { [[ -s $(endpoint_file "$1") ]] && exists "$(endpoint_path "$1")"; }

receiver_url() { echo "http://127.0.0.1:$(port "$1")/webhooks"; }

# ensure_endpoint RECEIVER FIELDS. The receiver's port changes if something else has taken it since the last run.
ensure_endpoint() {
  if has_endpoint "$1"; then
    call PATCH "$(endpoint_path "$1")" "{\"url\":\"$(receiver_url "$1")\"}" >/dev/null
  else
    call POST /v1/endpoints "{\"tenant_key\":\"$TENANT\",\"url\":\"$(receiver_url "$1")\",\"secret\":\"$SECRET\",$2}" |
      member endpoint_key >"$(endpoint_file "$1")"
  fi
}

publish() { call POST /v1/events "{\"tenant_key\":\"$TENANT\",\"event_type\":\"$1\",\"event_data\":$2}" >/dev/null; }

# One webhook in each status, on an endpoint that wants only `sample.*` events.
ensure_samples() {
  local fields='"description":"Samples of each status","profile":"samples","event_types":["sample.*"]'
  if has_endpoint samples; then
    ensure_endpoint samples "$fields"
    start_receiver samples --status 503 >/dev/null 2>&1
    return
  fi
  exists /v1/profiles/samples || call POST /v1/profiles '{"name":"samples","timeout_seconds":10,"signature":"jwt",
    "gaps_seconds":[604800],"overrides":{"sample.payment_refused":{"gaps_seconds":[]}}}' >/dev/null
  ensure_endpoint samples "$fields"
  start_receiver samples >/dev/null 2>&1
  publish sample.invoice_paid '{"invoice":"2041","amount":"189.90","currency":"BRL"}'
  stop_child "$!"
  start_receiver samples --status 503 >/dev/null 2>&1
  publish sample.payment_refused '{"invoice":"2042","reason":"insufficient_funds"}'
  publish sample.invoice_overdue '{"invoice":"2043","days":3}'
  call PATCH "$(endpoint_path samples)" '{"disabled":true}' >/dev/null
  publish sample.invoice_issued '{"invoice":"2044","amount":"42.00","currency":"BRL"}'
}
