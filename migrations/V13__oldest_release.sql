-- No release older than that of schema V12 may use this database again: the features up to V12 are now put to use
-- without asking who is connected. Their rows stay, because the release of V12 still asks.

CREATE FUNCTION carteiro.refuse_release() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'this release of Carteiro is too old for this database, and may not start, send or delete. Upgrade it'
    USING ERRCODE = 'CR002';
END $$;

-- True, or an error that names the features in the way. A session that passes is not checked again in that second.
CREATE OR REPLACE FUNCTION carteiro.admit_earlier_release() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    this_second text := floor(date_part('epoch', statement_timestamp()));
    in_use text;
BEGIN
    IF carteiro.own_migration() < 12 THEN
        PERFORM carteiro.refuse_release();
    END IF;
    IF current_setting('carteiro.admitted_at', true) = this_second THEN
        RETURN true;
    END IF;
    -- Once it has been admitted, every turn_on sees this session, so only its first check need wait for them.
    IF coalesce(current_setting('carteiro.admitted_at', true), '') = '' THEN
        PERFORM pg_advisory_xact_lock(hashtext('carteiro'), 40);
    END IF;
    SELECT string_agg(name, ', ') INTO in_use FROM carteiro.features_in_use(carteiro.own_migration()) name;
    IF in_use IS NOT NULL THEN
        RAISE 'this release of Carteiro may not send or delete, because it does not know these features, which are in '
              'use: %. Upgrade it, or first turn them off with the newer release', in_use
        USING ERRCODE = 'CR002';
    END IF;
    PERFORM set_config('carteiro.admitted_at', this_second, false);
    RETURN true;
END $$;

CREATE OR REPLACE VIEW carteiro.fleet_sessions AS
SELECT pid, objid::int AS migration FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 2 AND classid = hashtext('carteiro.migration')::oid
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- The release of schema V3 accepts any newer schema. The one thing that it asks as it starts is how many migrations there
-- are, and no other release asks that.
ALTER TABLE carteiro.migrations RENAME TO applied_migrations;
CREATE VIEW carteiro.migrations AS
SELECT * FROM carteiro.applied_migrations
WHERE CASE WHEN current_setting('application_name') = 'carteiro-check'
                AND current_query() = 'SELECT count(*) FROM carteiro.migrations'
           THEN carteiro.refuse_release() ELSE true END;
