-- $1 tenants with $2 endpoints each, under the URL $3. Nothing will be sent to them, so their secrets need not decrypt.
WITH tenants AS (
    INSERT INTO carteiro.tenants (tenant_key, name, profile)
    SELECT gen_random_uuid(), 'Tenant ' || number, 'qitech' FROM generate_series(1, $1::int) AS number
    RETURNING id
)
INSERT INTO carteiro.endpoints (endpoint_key, tenant_id, url, event_types, profile, secrets)
SELECT gen_random_uuid(), id, $3::text || '/' || id || '/' || number, '{all}', 'qitech', repeat('s', 120)::bytea
FROM tenants, generate_series(1, $2::int) AS number
