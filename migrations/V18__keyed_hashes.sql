-- What a redaction leaves of ordering keys and of Svix's event ids, jobs for a prefix, and searching a flat body.

-- The secret of keyed hashes, encrypted. A process uses the oldest that it can decrypt, and adds one if there is none.
CREATE TABLE carteiro.hash_keys (
    id     int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sealed bytea NOT NULL,
    -- A redaction has put a keyed hash in the place of a plain one.
    used   boolean NOT NULL DEFAULT false
);
CALL carteiro.add_feature('keyed hashes', 18, 'SELECT FROM carteiro.hash_keys WHERE used');

CALL carteiro.add_feature('a redaction by text or of all tenants', 18,
    $$SELECT FROM carteiro.jobs WHERE state = 'running' AND kind = 'redaction'$$);
CALL carteiro.add_feature('a job for a prefix', 18,
    $$SELECT FROM carteiro.jobs WHERE state = 'running' AND event_type LIKE '%*'$$);

-- The next two are called under a lock on the tenant, which a redaction takes before it replaces a hash. They are volatile,
-- so that they see a redaction that their statement has waited for.

-- For each place, the hash that its series is stored under: the keyed one after a redaction, and otherwise the plain one.
CREATE FUNCTION carteiro.series_hashes(endpoints int[], plain uuid[], keyed uuid[]) RETURNS uuid[] LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM carteiro.hash_keys WHERE used) THEN
        RETURN plain;
    END IF;
    RETURN ARRAY(
        SELECT coalesce((SELECT key_hash FROM carteiro.series WHERE endpoint_id = endpoint AND key_hash = keyed_hash), plain_hash)
        FROM unnest(endpoints, plain, keyed) WITH ORDINALITY AS given (endpoint, plain_hash, keyed_hash, place) ORDER BY place);
END $$;

CREATE FUNCTION carteiro.is_redacted(tenant int, event uuid) RETURNS boolean LANGUAGE plpgsql STRICT AS $$
BEGIN
    RETURN EXISTS (SELECT FROM carteiro.redacted_events WHERE tenant_id = tenant AND event_id = event);
END $$;

-- What follows the envelope's own members in a flat body: the object's members as they were written, but for those named
-- `event` and `eventId`, and its closing brace. json_each would lose the spacing, and refuses some strings.
CREATE FUNCTION carteiro.flat_members(data text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF data ~ '^\{\s*\}' THEN
        RETURN substr(data, 2);
    ELSIF data !~ '"event(Id)?"|\\u00[4-7]' THEN
        RETURN ',' || substr(data, 2);
    END IF;
    RETURN (
        WITH tokens AS (
            SELECT place, parts[1] AS token, right(parts[1], 1) AS mark
            FROM regexp_matches(',' || substr(data, 2), '"(?:[^"\\]|\\.)*"|\s*[,}\]]|[{\[]|[^",{}\[\]\s]+|\s+', 'g')
                 WITH ORDINALITY AS matches (parts, place)),
        nested AS (
            SELECT *, sum((mark IN ('{', '['))::int - (mark IN ('}', ']'))::int) OVER (ORDER BY place) AS depth FROM tokens),
        -- Each member starts with its comma, and the closing brace stands alone.
        numbered AS (
            SELECT *, count(*) FILTER (WHERE depth = 0 AND mark = ',' OR depth < 0) OVER (ORDER BY place) AS member FROM nested),
        members AS (
            SELECT member, string_agg(token, '' ORDER BY place) AS written,
                   (array_agg(token ORDER BY place) FILTER (WHERE mark = '"'))[1] AS name
            FROM numbered GROUP BY member)
        SELECT string_agg(written, '' ORDER BY member) FROM members
        WHERE CASE WHEN name ~ '^"([a-zA-Z]|\\u00[4-7][0-9a-fA-F])+"$' THEN name::json #>> '{}' NOT IN ('event', 'eventId')
                   ELSE true END);
END $$;
