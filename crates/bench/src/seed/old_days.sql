-- One event of the tenant with the key $1 on each of $2 days, all past the default retention. None has a webhook.
INSERT INTO carteiro.events (id, created_at, event_datetime, event_id, tenant_id, event_type, data)
SELECT carteiro.first_id_at(at) + tenants.id, at, at, gen_random_uuid(), tenants.id, 'old', '{}'
FROM carteiro.tenants, generate_series(1, $2::int) AS day,
     LATERAL (SELECT date_trunc('second', now()) - (100 + day) * interval '24 hours' AS at) times
WHERE tenant_key = $1::text::uuid
RETURNING event_id::text
