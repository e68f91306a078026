-- $1 webhooks that are $2 hours old and have failed once, for the first $3 endpoints in turn. Each has a retry in 12 hours.
WITH seeded AS MATERIALIZED (
    SELECT carteiro.first_id_at(at) AS id, at, gen_random_uuid() AS webhook_key, endpoints.id AS endpoint_id, tenant_id, profile
    FROM generate_series(1, $1::int) AS serial
    CROSS JOIN LATERAL (SELECT now() - $2::int * interval '1 hour' - serial * interval '10 milliseconds' AS at) times
    JOIN carteiro.endpoints ON endpoints.id = 1 + serial % $3::int
    ORDER BY at
), events AS (
    INSERT INTO carteiro.events (id, created_at, event_datetime, event_id, tenant_id, event_type, data)
    SELECT id, at, date_trunc('second', at), gen_random_uuid(), tenant_id, 'retried', '{}' FROM seeded
), webhooks AS (
    INSERT INTO carteiro.webhooks (id, event, created_at, webhook_key, tenant_id, endpoint_id, profile, event_type, version,
                                   failed_attempts, total_attempts, step, last_http_status)
    SELECT id, id, at, webhook_key, tenant_id, endpoint_id, profile, 'retried', 1, 1, 1, 1, 500 FROM seeded
)
INSERT INTO carteiro.queue (webhook_id, due_at, lock_key, endpoint_id, size)
SELECT id, now() + interval '12 hours', carteiro.lock_key(webhook_key), endpoint_id, 2 FROM seeded
