-- Tenants, their endpoints, and events on their way to them.

CREATE TABLE carteiro.profiles (
    name       text COLLATE "C" PRIMARY KEY,
    rules      jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO carteiro.profiles (name, rules) VALUES
('qitech', '{"timeout_seconds": 10, "gaps_seconds": [60, 300, 900, 3600, 10800, 21600, 43200],
             "envelope": "nested", "signature": "jwt"}'),
('malvo', '{"timeout_seconds": 5, "gaps_seconds": [0, 0, 3600, 0, 0, 7200, 0, 0],
            "envelope": "flat", "signature": "malvo",
            "overrides": {"item/login_succeeded": {"gaps_seconds": [0, 0], "expires_after_seconds": 300}}}'),
('standard', '{"timeout_seconds": 15, "gaps_seconds": [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400],
               "envelope": "standard", "signature": "none",
               "jitter": 0.1, "honor_retry_after": true, "disable_on_gone": true}');

CREATE TABLE carteiro.tenants (
    id         int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_key uuid NOT NULL UNIQUE,
    alias      text COLLATE "C" UNIQUE,
    name       text NOT NULL,
    profile    text COLLATE "C" NOT NULL REFERENCES carteiro.profiles,
    -- Set under FOR UPDATE, which waits for the events being recorded. No later one is accepted.
    erasing    boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE carteiro.applications (
    id          int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    client_id   uuid NOT NULL UNIQUE,
    tenant_id   int NOT NULL REFERENCES carteiro.tenants ON DELETE CASCADE,
    name        text NOT NULL,
    secret_hash bytea NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON carteiro.applications (tenant_id);

-- A deleted endpoint keeps its row, for its history, and loses its credentials.
CREATE TABLE carteiro.endpoints (
    id                 int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    endpoint_key       uuid NOT NULL UNIQUE,
    tenant_id          int NOT NULL REFERENCES carteiro.tenants ON DELETE CASCADE,
    client_id          uuid,
    url                text NOT NULL,
    description        text,
    event_types        text[] COLLATE "C" NOT NULL,
    profile            text COLLATE "C" NOT NULL REFERENCES carteiro.profiles,
    -- These three are encrypted, each bound to its column and to endpoint_key.
    secrets            bytea,
    headers            bytea,
    client_certificate bytea,
    header_names       text[] NOT NULL DEFAULT '{}',
    max_in_flight      int CHECK (max_in_flight BETWEEN 1 AND 10000),
    rate_limit         int CHECK (rate_limit > 0),
    failing_since      timestamptz,
    timing_out         boolean NOT NULL DEFAULT false,
    outage_announced   boolean NOT NULL DEFAULT false,
    disabled_at        timestamptz,
    deleted_at         timestamptz,
    created_at         timestamptz NOT NULL DEFAULT now(),
    updated_at         timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT only_a_deleted_endpoint_has_no_secret CHECK ((secrets IS NULL) = (deleted_at IS NOT NULL)),
    CONSTRAINT trouble_has_a_start CHECK (failing_since IS NOT NULL OR NOT (timing_out OR outage_announced))
);
CREATE INDEX ON carteiro.endpoints (tenant_id);
CREATE INDEX ON carteiro.endpoints (failing_since) WHERE failing_since IS NOT NULL;

-- When an endpoint with a rate limit may next be sent to. Losing it in a crash costs nothing.
CREATE UNLOGGED TABLE carteiro.paces (
    endpoint_id int PRIMARY KEY REFERENCES carteiro.endpoints ON DELETE CASCADE,
    next_at     timestamptz NOT NULL
);

-- The id of an event or webhook is the millisecond of its creation, then 20 bits of a counter. Order by id is order
-- by time, so one index serves a filter, a range of time and a cursor together.
CREATE SEQUENCE carteiro.id_counter;

CREATE FUNCTION carteiro.first_id_at(at timestamptz) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
RETURN (date_part('epoch', date_trunc('milliseconds', at)) * 1000)::bigint << 20;

CREATE FUNCTION carteiro.new_id(first_id bigint) RETURNS bigint LANGUAGE sql
RETURN first_id | (nextval('carteiro.id_counter') & 1048575);

-- The advisory lock of a webhook: the first eight bytes of its key.
CREATE FUNCTION carteiro.lock_key(webhook_key uuid) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('x' || left(encode(uuid_send(webhook_key), 'hex'), 16))::bit(64)::bigint;

CREATE FUNCTION carteiro.try_lock(key bigint) RETURNS boolean LANGUAGE sql
RETURN pg_try_advisory_lock(key);

CREATE VIEW carteiro.held_locks AS
SELECT (classid::bigint << 32) | objid::bigint AS lock_key
FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 1 AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- The four tables below have no foreign keys, which would add a query and a row lock to every row written. An event
-- is inserted by one statement with its webhooks and their places in the queue, and whoever writes an attempt or a
-- place in the queue holds the webhook's row. So deleting starts from `webhooks`, and goes on in a later statement.

CREATE TABLE carteiro.events (
    id             bigint PRIMARY KEY,
    created_at     timestamptz NOT NULL,
    event_datetime timestamptz NOT NULL,
    event_id       uuid NOT NULL,
    tenant_id      int NOT NULL,
    client_id      uuid,
    event_type     text COLLATE "C" NOT NULL,
    item_id        text COLLATE "C",
    traceparent    text,
    -- The publisher's bytes. jsonb would rewrite numbers and key order, and refuse \u0000.
    data           bytea NOT NULL,
    UNIQUE (event_id, tenant_id)
);
CREATE INDEX ON carteiro.events (tenant_id, id);
-- Erasing a tenant also erases what the operator's tenant was told about it. Those events have its key as their item.
CREATE INDEX ON carteiro.events (item_id) WHERE event_type IN (
    'carteiro.webhook.failed', 'carteiro.endpoint.disabled', 'carteiro.endpoint.failing', 'carteiro.endpoint.recovered');

-- No index covers a column that a success changes, and each page leaves room for its rows' next versions. So
-- recording a success touches no index.
CREATE TABLE carteiro.webhooks (
    id               bigint PRIMARY KEY,
    -- events.id
    event            bigint NOT NULL,
    created_at       timestamptz NOT NULL,
    webhook_key      uuid NOT NULL UNIQUE,
    tenant_id        int NOT NULL,
    endpoint_id      int NOT NULL,
    -- Raised by every transition, so that an attempt that was overtaken changes nothing.
    version          int NOT NULL DEFAULT 0,
    failed_attempts  int NOT NULL DEFAULT 0,
    total_attempts   int NOT NULL DEFAULT 0,
    -- How many of the profile's gaps are used up. A replay resets it.
    step             smallint NOT NULL DEFAULT 0,
    last_http_status smallint,
    -- An unfinished webhook has a row in `queue`, whose due time tells on_queue from pending_shipment.
    state            text COLLATE "C" NOT NULL DEFAULT 'unfinished',
    failure_reason   text COLLATE "C",
    profile          text COLLATE "C" NOT NULL,
    -- Copied from the event, so that every filter of the history is on this table.
    event_type       text COLLATE "C" NOT NULL,
    item_id          text COLLATE "C",
    client_id        uuid,
    CONSTRAINT only_a_failed_webhook_has_a_reason CHECK (
        CASE WHEN failure_reason IS NULL THEN state = ANY ('{unfinished,sent}')
             ELSE state = 'failed' AND failure_reason = ANY ('{exhausted,expired,cancelled,endpoint_deleted}') END),
    CONSTRAINT failures_are_attempts CHECK (failed_attempts <= total_attempts)
) WITH (fillfactor = 50);
CREATE INDEX ON carteiro.webhooks (event);
CREATE INDEX ON carteiro.webhooks (tenant_id, id);
CREATE INDEX ON carteiro.webhooks (endpoint_id, id);
CREATE INDEX ON carteiro.webhooks (event_type, tenant_id, id);
CREATE INDEX ON carteiro.webhooks (client_id, id) WHERE client_id IS NOT NULL;
CREATE INDEX ON carteiro.webhooks (item_id, id) WHERE item_id IS NOT NULL;
CREATE INDEX ON carteiro.webhooks (tenant_id, id) WHERE failure_reason IS NOT NULL;

-- One row for each unfinished webhook, so that finding work costs the same however long the history is.
CREATE TABLE carteiro.queue (
    webhook_id  bigint PRIMARY KEY,
    due_at      timestamptz NOT NULL,
    lock_key    bigint NOT NULL,
    endpoint_id int NOT NULL,
    -- Bytes of the event's data, known before it is loaded.
    size        int NOT NULL,
    replayed    boolean NOT NULL DEFAULT false
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
-- lock_key breaks ties. With webhook_id there, the planner could take this index for the primary key while it is small.
CREATE INDEX ON carteiro.queue (endpoint_id, replayed, due_at, lock_key);

CREATE TABLE carteiro.attempts (
    webhook_id       bigint NOT NULL,
    started_at       timestamptz NOT NULL,
    number           int NOT NULL,
    duration_ms      int NOT NULL,
    http_status      smallint,
    trigger          text COLLATE "C" NOT NULL,
    outcome          text COLLATE "C" NOT NULL,
    url              text NOT NULL,
    -- A `name:value` line for each. A capital letter stands for a usual start: see store's header_lines.rs.
    request_headers  text NOT NULL,
    error            text,
    response_excerpt text,
    PRIMARY KEY (webhook_id, number),
    CONSTRAINT only_an_answer_has_a_status CHECK ((http_status IS NOT NULL) = (outcome = ANY ('{success,http_status}')))
);
