-- Who is signed in to the dashboard, and the sums behind its charts.

-- A link, and the session that it becomes, last only while the API key that made the link does. That key may be the
-- one in the settings, which has no row, so it is known here by its hash.
CREATE TABLE carteiro.dashboard_links (
    token_hash bytea PRIMARY KEY,
    key_hash   bytea NOT NULL,
    tenant_id  int NOT NULL REFERENCES carteiro.tenants ON DELETE CASCADE,
    role       text NOT NULL CHECK (role = ANY ('{member,admin,owner}')),
    user_name  text NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON carteiro.dashboard_links (tenant_id);

CREATE TABLE carteiro.dashboard_sessions (
    token_hash bytea PRIMARY KEY,
    key_hash   bytea NOT NULL,
    tenant_id  int REFERENCES carteiro.tenants ON DELETE CASCADE,
    -- These two come from a link. Whoever signs in with a key acts as that key.
    role       text CHECK (role = ANY ('{member,admin,owner}')),
    user_name  text,
    expires_at timestamptz NOT NULL,
    CONSTRAINT a_guest_is_whole CHECK (role IS NULL AND user_name IS NULL OR (role, user_name, tenant_id) IS NOT NULL)
);
CREATE INDEX ON carteiro.dashboard_sessions (tenant_id);

-- The attempts of one minute or, once that is two hours old, of one hour.
CREATE TABLE carteiro.tallies (
    -- Null for the sum over all tenants.
    tenant_id int REFERENCES carteiro.tenants ON DELETE CASCADE,
    starts_at timestamptz NOT NULL,
    successes bigint NOT NULL,
    failures  bigint NOT NULL,
    -- A count for each class of response time.
    answers   bigint[] NOT NULL,
    UNIQUE NULLS NOT DISTINCT (tenant_id, starts_at)
) WITH (fillfactor = 80);
CREATE INDEX ON carteiro.tallies (starts_at);
CREATE INDEX ON carteiro.tallies (starts_at) WHERE date_part('minute', starts_at AT TIME ZONE 'UTC') <> 0;

CREATE FUNCTION carteiro.add_each(these bigint[], those bigint[]) RETURNS bigint[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(SELECT this + that FROM unnest(these, those) WITH ORDINALITY pair (this, that, n) ORDER BY n);

CREATE AGGREGATE carteiro.sum_each(bigint[]) (SFUNC = carteiro.add_each, STYPE = bigint[]);
