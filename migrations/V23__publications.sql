-- A published table refuses UPDATE and DELETE unless it can tell its rows apart, and a blue-green upgrade publishes
-- every table. This one can have no primary key, since `tenant_id` is null for the sum over all tenants.
ALTER TABLE carteiro.tallies REPLICA IDENTITY FULL;

-- step
-- An archive that was turned off. Its files still hold data, so erasures wait until it is on again or is forgotten.
CREATE TABLE carteiro.former_archives (
    id            uuid PRIMARY KEY,
    turned_off_at timestamptz NOT NULL DEFAULT carteiro.now()
);

-- An earlier release would call an erasure done without them.
CALL carteiro.add_feature('an archive that is off', 23, 'SELECT FROM carteiro.former_archives');

-- Every archive that an erasure must reach. `former_archive` is null for the one that is on.
CREATE VIEW carteiro.archives AS
SELECT NULL::uuid AS former_archive, 'infinity'::timestamptz AS written_until FROM carteiro.archive
UNION ALL
SELECT id, turned_off_at FROM carteiro.former_archives;

-- step
ALTER TABLE carteiro.archive_erasures
    -- The tenant whose files it changes. Notices about one tenant are in the files of another.
    ADD files_of        uuid NOT NULL GENERATED ALWAYS AS (coalesce((erasure ->> 'notices_to')::uuid, tenant_key)) STORED,
    -- It covers no event that was recorded before this time. Null if it may cover any.
    ADD since           timestamptz,
    -- The archive that it is for, while that is off.
    ADD former_archive  uuid,
    -- Why its last try did not finish, how many files that could not read or change, and the first of them.
    ADD failure         text,
    ADD unreached_count int NOT NULL DEFAULT 0,
    ADD unreached_files text[] NOT NULL DEFAULT '{}',
    ADD retry_at        timestamptz NOT NULL DEFAULT '-infinity';

-- What keeps these erasures from being finished, as the store's `ArchiveWait`. Null if nothing does.
CREATE FUNCTION carteiro.archive_wait(erasures bigint[]) RETURNS jsonb LANGUAGE sql STABLE
RETURN (
    SELECT jsonb_build_object(
        'archive_is_off', bool_or(former_archive IS NOT NULL),
        'cause', min(failure),
        'unreached_count', sum(unreached_count),
        'unreached_files', ARRAY(SELECT unnest(unreached_files) FROM carteiro.archive_erasures WHERE id = ANY (erasures) LIMIT 100))
    FROM carteiro.archive_erasures
    WHERE id = ANY (erasures) AND (former_archive IS NOT NULL OR failure IS NOT NULL)
    HAVING count(*) > 0);

-- step
CREATE INDEX CONCURRENTLY archive_erasures_by_files ON carteiro.archive_erasures (files_of);

-- step
CREATE INDEX CONCURRENTLY archive_erasures_of_job ON carteiro.archive_erasures (job_id);

-- step
-- A notice that the tenant's other addresses have been sent, and that this one is still to get.
CREATE TABLE carteiro.owed_notices (
    tenant_id  int NOT NULL REFERENCES carteiro.tenants ON DELETE CASCADE,
    address    text NOT NULL,
    -- The id that it had in `notices`.
    id         bigint NOT NULL,
    event_type text NOT NULL,
    data       text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT carteiro.now(),
    next_at    timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, address, id)
);
CREATE INDEX owed_notices_due ON carteiro.owed_notices (next_at);
