-- Closed tenants, applications that expire, kinds of actor, and the first use of each Idempotency-Key.

-- A row is written before its request does anything, so it is still there if the process dies.
CREATE TABLE carteiro.idempotency_keys (
    -- SHA-256 of the key, the credential, the tenant acted for and the path.
    key        bytea PRIMARY KEY,
    -- As in `answers`: it also covers the body.
    request    bytea NOT NULL,
    -- Set in the transaction of the request's first change. Until then, a request that fails gives its key back.
    has_acted  boolean NOT NULL DEFAULT false,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON carteiro.idempotency_keys (expires_at);

-- Keys and links' users have names that people chose. One that looks like a name that Carteiro gives says what it is.
CREATE FUNCTION carteiro.shown_actor(name text, actor_type text, key_id uuid) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN name !~* '^\s*(operator.?key|app.?portal|(application|key)\s+[0-9a-f-]{36})\s*$' THEN name
    WHEN name = 'key ' || key_id::text OR (name = 'app portal' AND actor_type IS DISTINCT FROM 'key') THEN name
    WHEN actor_type = 'user' THEN name || ' (user)'
    WHEN key_id IS NOT NULL THEN name || ' (key ' || key_id::text || ')'
    ELSE name END;

-- step
ALTER TABLE carteiro.audit ADD actor_type text;

-- step
-- Both are null unless a key that expires made the application's secret.
ALTER TABLE carteiro.applications ADD expires_at timestamptz, ADD ends_with_key uuid;

-- step
-- Set under FOR UPDATE, which waits for whatever is being added to the tenant.
ALTER TABLE carteiro.tenants ADD closed_at timestamptz;
CALL carteiro.add_feature('a closed tenant', 15, 'SELECT FROM carteiro.tenants WHERE closed_at IS NOT NULL AND NOT erasing');

-- Its argument names the column that holds the tenant.
CREATE FUNCTION carteiro.refuse_closed_tenant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT closed_at FROM carteiro.tenants WHERE id = (to_jsonb(NEW) ->> TG_ARGV[0])::int FOR KEY SHARE) IS NOT NULL THEN
        RAISE 'the tenant is closed' USING ERRCODE = 'CR404';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER refuse_closed_tenant BEFORE UPDATE ON carteiro.tenants FOR EACH ROW
WHEN (OLD.closed_at IS NOT NULL AND (NEW.alias IS NOT NULL OR NEW.certificate IS NOT NULL OR NEW.notice_emails <> '{}'))
EXECUTE FUNCTION carteiro.refuse_closed_tenant('id');

-- step
CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.endpoints
FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

-- step
CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.applications
FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

-- step
CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.keys
FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

-- step
CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.dashboard_links
FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

-- step
CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.dashboard_sessions
FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

-- step
CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.portal_tokens
FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');
