-- Who may do what, and who did.

-- Revoking a key deletes its row.
CREATE TABLE carteiro.keys (
    id         int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key_id     uuid NOT NULL UNIQUE,
    -- SHA-256. A key is 256 random bits, so a slow hash would add nothing.
    key_hash   bytea NOT NULL UNIQUE,
    role       text NOT NULL,
    tenant_id  int REFERENCES carteiro.tenants ON DELETE CASCADE,
    name       text,
    created_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT only_a_tenants_role_has_a_tenant CHECK (
        role = ANY (CASE WHEN tenant_id IS NULL THEN '{operator,publisher}' ELSE '{member,admin,owner}' END::text[]))
);
CREATE INDEX ON carteiro.keys (tenant_id, id);

-- An entry holds no payload and no secret, and outlives the key that it names.
CREATE TABLE carteiro.audit (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    tenant_id  int REFERENCES carteiro.tenants ON DELETE CASCADE,
    actor      text NOT NULL,
    role       text NOT NULL,
    key_id     uuid,
    action     text NOT NULL,
    target     text,
    details    jsonb NOT NULL
);
CREATE INDEX ON carteiro.audit (tenant_id, id);

CREATE TABLE carteiro.event_types (
    id                 int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name               text COLLATE "C" NOT NULL UNIQUE,
    description        text NOT NULL,
    -- JSON, as its author wrote it.
    example            text,
    recommended_action text,
    created_at         timestamptz NOT NULL DEFAULT now()
);
