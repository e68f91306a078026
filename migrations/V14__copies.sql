-- Noticing that this database is a copy of another. A copy is *held*: it sends, mails and prunes nothing until
-- `carteiro restore finish`.

-- One row, which says where it was written. A copy brings the row to another place.
CREATE TABLE carteiro.origin (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- A copy gets a new one. The archive names its owner by it.
    id             uuid NOT NULL DEFAULT gen_random_uuid(),
    -- After a planned move, the id of the source, from which this database may take the archive over.
    source_id      uuid,
    system_id      bigint NOT NULL,
    database_oid   oid NOT NULL,
    table_oid      oid NOT NULL,
    -- The row's own xmin, for as long as nobody has copied it.
    written_by     xid NOT NULL DEFAULT pg_current_xact_id()::xid,
    timeline       int NOT NULL,
    -- The Unix time at which ordered endpoints' numbers last may have been lost.
    epoch          bigint NOT NULL DEFAULT floor(date_part('epoch', now())),
    held_since     timestamptz,
    -- Until then a copy is a planned move, and is not held.
    expected_until timestamptz
);

CREATE FUNCTION carteiro.note_writer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.written_by := pg_current_xact_id()::xid;
    RETURN NEW;
END $$;

CREATE TRIGGER note_writer BEFORE UPDATE ON carteiro.origin FOR EACH ROW EXECUTE FUNCTION carteiro.note_writer();

-- The timeline is read from the name of the WAL's file, since the control file keeps the old one until a checkpoint.
-- Aurora has no WAL to ask about, and its failovers lose nothing.
CREATE FUNCTION carteiro.timeline() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int;
EXCEPTION WHEN feature_not_supported OR object_not_in_prerequisite_state OR insufficient_privilege THEN
    RETURN 1;
END $$;

CREATE VIEW carteiro.whereabouts AS
SELECT (pg_control_system()).system_identifier AS system_id,
       (SELECT oid FROM pg_database WHERE datname = current_database()) AS database_oid,
       'carteiro.origin'::regclass::oid AS table_oid,
       carteiro.timeline() AS timeline;

INSERT INTO carteiro.origin (system_id, database_oid, table_oid, timeline) TABLE carteiro.whereabouts;

-- It has a row while the database is held.
CREATE VIEW carteiro.restore_hold AS
SELECT held_since FROM carteiro.origin WHERE only_row AND held_since IS NOT NULL;

CALL carteiro.add_feature('the hold on a restored database', 14, 'TABLE carteiro.restore_hold');

CREATE FUNCTION carteiro.epoch() RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT epoch FROM carteiro.origin WHERE only_row);

CREATE FUNCTION carteiro.begin_epoch() RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE carteiro.origin SET epoch = greatest(epoch + 1, floor(date_part('epoch', now())));
END;

-- A process keeps the hold in memory with each tenant's endpoints. The lock keeps a new tenant from being missed.
CREATE FUNCTION carteiro.hold_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    LOCK carteiro.tenants IN SHARE MODE;
    INSERT INTO carteiro.tenant_versions SELECT id, gen_random_uuid() FROM carteiro.tenants ORDER BY id
    ON CONFLICT (tenant_id) DO UPDATE SET version = excluded.version;
    RETURN NULL;
END $$;

CREATE TRIGGER renew_version AFTER UPDATE OF held_since ON carteiro.origin
FOR EACH ROW EXECUTE FUNCTION carteiro.hold_changed();

-- Sessions and tokens go, since a restore revives those that were ended, and new ones are easily made.
CREATE FUNCTION carteiro.begin_hold() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM carteiro.begin_epoch();
    UPDATE carteiro.origin
    SET id = gen_random_uuid(), source_id = NULL, expected_until = NULL, held_since = coalesce(held_since, now());
    UPDATE carteiro.features SET turned_on = true WHERE name = 'the hold on a restored database';
    UPDATE carteiro.archive SET owned = false, writer = NULL;
    DELETE FROM carteiro.dashboard_links;
    DELETE FROM carteiro.dashboard_sessions;
    DELETE FROM carteiro.portal_tokens;
END $$;

-- Every pooled session calls this before anything else, and no database can be swapped under an open session.
--
--                                   system_id   database_oid   table_oid   xmin   timeline
--   A restart                       same        same           same        same   same
--   A failover                      same        same           same        same   new
--   pg_upgrade                      new         same           same        same   1
--   CREATE DATABASE ... TEMPLATE    same        new            same        same   same
--   A dump, in the same cluster     same        any            new         new    same
--   A dump, in another cluster      new         any            any         new    any
--
-- A new xmin alone is no sign of a copy, since pg_repack gives one.
CREATE FUNCTION carteiro.check_origin() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    here record;
    noted record;
BEGIN
    SELECT * INTO here FROM carteiro.whereabouts;
    SELECT *, xmin = written_by AS is_original INTO noted FROM carteiro.origin
    WHERE (system_id, database_oid, table_oid, timeline) <> (here.system_id, here.database_oid, here.table_oid, here.timeline)
    FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE carteiro.origin
    SET system_id = here.system_id, database_oid = here.database_oid, table_oid = here.table_oid, timeline = here.timeline;

    IF (noted.database_oid, noted.table_oid) = (here.database_oid, here.table_oid)
       AND (noted.system_id = here.system_id OR noted.is_original) THEN
        -- No copy. pg_upgrade loses no number, and a failover may.
        IF noted.system_id = here.system_id OR here.timeline > 1 THEN
            PERFORM carteiro.begin_epoch();
        END IF;
    ELSIF noted.expected_until > now() THEN
        PERFORM carteiro.begin_epoch();
        UPDATE carteiro.origin SET id = gen_random_uuid(), source_id = id, expected_until = NULL;
    ELSE
        PERFORM carteiro.begin_hold();
    END IF;
END $$;

-- Whether this database may name itself the owner of an archive that names none. The release before names none.
ALTER TABLE carteiro.archive ADD owned boolean NOT NULL DEFAULT true;

-- step
CREATE OR REPLACE VIEW carteiro.open_endpoints AS
SELECT id, tenant_id FROM carteiro.endpoints p
WHERE deleted_at IS NOT NULL
   OR disabled_at IS NULL
      AND NOT EXISTS (TABLE carteiro.restore_hold)
      AND (SELECT true FROM carteiro.pauses WHERE tenant_id IS NULL AND event_type IS NULL LIMIT 1) IS NULL
      AND (SELECT true FROM carteiro.pauses WHERE tenant_id = p.tenant_id AND event_type IS NULL LIMIT 1) IS NULL;

-- step
-- It counts only beside a `sequence`. The default serves the rows that are there, and the release before.
ALTER TABLE carteiro.webhooks ADD epoch bigint DEFAULT carteiro.epoch();
