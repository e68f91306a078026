-- The schema as migrations/ leaves it. The comments there explain it. `make schema` writes this file.
SET check_function_bodies = false;
SELECT pg_catalog.set_config('search_path', '', false);

CREATE SCHEMA carteiro;

CREATE FUNCTION carteiro.add_each(these bigint[], those bigint[]) RETURNS bigint[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN ARRAY(SELECT (pair.this + pair.that) FROM UNNEST(add_each.these, add_each.those) WITH ORDINALITY pair(this, that, n) ORDER BY pair.n);

CREATE PROCEDURE carteiro.add_feature(IN name text, IN migration integer, IN uses text)
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- A mistake in the query fails the migration, and not an operator who is going back.
    EXECUTE format('SELECT FROM (%s) uses LIMIT 0', uses);
    INSERT INTO carteiro.features VALUES (name, migration, uses);
    EXECUTE format('CREATE OR REPLACE FUNCTION carteiro.newest_feature() RETURNS int LANGUAGE sql IMMUTABLE RETURN %s',
                   greatest(migration, carteiro.newest_feature()));
END $$;

CREATE FUNCTION carteiro.admit_earlier_release() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION carteiro.announce(first_id bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    millisecond bigint := greatest(first_id >> 20, pg_sequence_last_value('carteiro.id_floor'));
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1128333312 + (millisecond >> 31)::int, (millisecond & 2147483647)::int);
    RETURN greatest(millisecond, pg_sequence_last_value('carteiro.id_floor')) << 20;
END $$;

CREATE FUNCTION carteiro.without_leap(reading timestamp with time zone) RETURNS timestamp with time zone
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
BEGIN
    IF date_part('epoch', reading) NOT BETWEEN current_setting('carteiro.clock_from', true)::float8
                                           AND current_setting('carteiro.clock_until', true)::float8 THEN
        RAISE 'the clock has leapt to %', reading USING ERRCODE = '40CLK';
    END IF;
    RETURN reading - make_interval(secs => coalesce(current_setting('carteiro.clock_leap', true)::float8, 0));
END $$;

CREATE FUNCTION carteiro.now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN carteiro.without_leap(now());

CREATE TABLE carteiro.archive_erasures (
    id bigint NOT NULL,
    tenant_key uuid NOT NULL,
    erasure jsonb NOT NULL,
    job_id bigint,
    created_at timestamp with time zone DEFAULT carteiro.now() NOT NULL,
    files_of uuid GENERATED ALWAYS AS (COALESCE(((erasure ->> 'notices_to'::text))::uuid, tenant_key)) STORED NOT NULL,
    since timestamp with time zone,
    former_archive uuid,
    failure text,
    unreached_count integer DEFAULT 0 NOT NULL,
    unreached_files text[] DEFAULT '{}'::text[] NOT NULL,
    retry_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
);

CREATE FUNCTION carteiro.archive_wait(erasures bigint[]) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN (SELECT jsonb_build_object('archive_is_off', bool_or((archive_erasures.former_archive IS NOT NULL)), 'cause', min(archive_erasures.failure), 'unreached_count', sum(archive_erasures.unreached_count), 'unreached_files', ARRAY(SELECT unnest(archive_erasures_1.unreached_files) AS unnest FROM carteiro.archive_erasures archive_erasures_1 WHERE (archive_erasures_1.id = ANY (archive_wait.erasures)) LIMIT 100)) AS jsonb_build_object FROM carteiro.archive_erasures WHERE ((archive_erasures.id = ANY (archive_wait.erasures)) AND ((archive_erasures.former_archive IS NOT NULL) OR (archive_erasures.failure IS NOT NULL))) HAVING (count(*) > 0));

CREATE TABLE carteiro.origin (
    only_row boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    source_id uuid,
    system_id bigint NOT NULL,
    database_oid oid NOT NULL,
    table_oid oid NOT NULL,
    written_by xid DEFAULT (pg_current_xact_id())::xid NOT NULL,
    timeline integer NOT NULL,
    epoch bigint DEFAULT floor(date_part('epoch'::text, now())) NOT NULL,
    held_since timestamp with time zone,
    expected_until timestamp with time zone,
    CONSTRAINT origin_only_row_check CHECK (only_row)
);

CREATE FUNCTION carteiro.begin_epoch() RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 UPDATE carteiro.origin SET epoch = GREATEST(((origin.epoch + 1))::double precision, floor(date_part('epoch'::text, now())));
END;

CREATE FUNCTION carteiro.begin_hold() RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE TABLE carteiro.profiles (
    name text NOT NULL COLLATE pg_catalog."C",
    rules jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    private boolean DEFAULT false NOT NULL
);

CREATE FUNCTION carteiro.keeps_to_schedule(profile text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (EXISTS (SELECT FROM carteiro.profiles WHERE ((profiles.name = keeps_to_schedule.profile) AND (profiles.rules ? 'keeps_to_schedule'::text))));

CREATE FUNCTION carteiro.catch_up_every(seconds integer, profile text, setting double precision) RETURNS interval
    LANGUAGE sql STABLE
    RETURN (NULLIF(COALESCE((seconds)::double precision, CASE WHEN ((setting > (0)::double precision) AND (NOT carteiro.keeps_to_schedule(profile))) THEN setting ELSE NULL::double precision END), (0)::double precision) * '00:00:01'::interval);

CREATE FUNCTION carteiro.check_origin() RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION carteiro.clock_timestamp() RETURNS timestamp with time zone
    LANGUAGE sql PARALLEL SAFE
    RETURN carteiro.without_leap(clock_timestamp());

CREATE FUNCTION carteiro.epoch() RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (SELECT origin.epoch FROM carteiro.origin WHERE origin.only_row);

CREATE FUNCTION carteiro.features_in_use(after_migration integer) RETURNS SETOF text
    LANGUAGE plpgsql
    AS $_$
DECLARE
    feature record;
BEGIN
    FOR feature IN SELECT name, uses FROM carteiro.features WHERE turned_on AND migration > after_migration ORDER BY name LOOP
        RETURN QUERY EXECUTE format('SELECT $1 WHERE EXISTS (%s)', feature.uses) USING feature.name COLLATE "default";
    END LOOP;
END $_$;

CREATE FUNCTION carteiro.feed_horizon() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    wanted bigint := (SELECT coalesce(max(id) >> 20, 0) + 1 FROM carteiro.events);
    raised bigint;
BEGIN
    -- Held until the new floor is durable, so that nobody relies on one that a failover could lose.
    PERFORM pg_advisory_xact_lock(hashtext('carteiro'), 41);
    raised := coalesce(pg_sequence_last_value('carteiro.id_floor'), 0);
    IF raised < wanted THEN
        raised := setval('carteiro.id_floor', wanted);
    END IF;
    RETURN (SELECT least(raised, min((classid::bigint - 1128333312) << 31 | objid::bigint)) << 20 FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 2 AND mode = 'ShareLock' AND classid::bigint - 1128333312 BETWEEN 0 AND 4095
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

CREATE FUNCTION carteiro.first_id_at(at timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (((date_part('epoch'::text, date_trunc('milliseconds'::text, at)) * (1000)::double precision))::bigint << 20);

CREATE FUNCTION carteiro.flat_members(data text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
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
END $_$;

CREATE FUNCTION carteiro.guard_deletion() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF carteiro.own_migration() < carteiro.newest_feature() AND current_setting('application_name') LIKE 'carteiro-%' THEN
        PERFORM carteiro.admit_earlier_release();
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION carteiro.hold_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    LOCK carteiro.tenants IN SHARE MODE;
    INSERT INTO carteiro.tenant_versions SELECT id, gen_random_uuid() FROM carteiro.tenants ORDER BY id
    ON CONFLICT (tenant_id) DO UPDATE SET version = excluded.version;
    RETURN NULL;
END $$;

CREATE FUNCTION carteiro.holds_type(pattern text, event_type text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((pattern IS NULL) OR (pattern = event_type) OR (("right"(pattern, 1) = '*'::text) AND starts_with(event_type, "left"(pattern, '-1'::integer))));

CREATE FUNCTION carteiro.is_behind(sequence bigint, head bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (sequence > head);

CREATE FUNCTION carteiro.is_redacted(tenant integer, event uuid) RETURNS boolean
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    RETURN EXISTS (SELECT FROM carteiro.redacted_events WHERE tenant_id = tenant AND event_id = event);
END $$;

CREATE FUNCTION carteiro.lock_key(webhook_key uuid) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((('x'::text || "left"(encode(uuid_send(webhook_key), 'hex'::text), 16)))::bit(64))::bigint;

CREATE FUNCTION carteiro.lock_series(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM (SELECT * FROM carteiro.series WHERE id = ANY (ids) ORDER BY endpoint_id + 0, key_hash FOR NO KEY UPDATE) locked;
END $$;

CREATE FUNCTION carteiro.locks_for_a_process() RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN current_setting('max_locks_per_transaction')::bigint
           * (current_setting('max_connections')::int + current_setting('autovacuum_max_workers')::int
              + current_setting('max_worker_processes')::int + current_setting('max_wal_senders')::int
              + current_setting('max_prepared_transactions')::int)
           / (SELECT greatest(count(*), 1) FROM pg_stat_activity WHERE application_name = 'carteiro-locks');
END $$;

CREATE SEQUENCE carteiro.id_counter
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE FUNCTION carteiro.next_id(first_id bigint) RETURNS bigint
    LANGUAGE sql
    RETURN (first_id | (nextval('carteiro.id_counter'::regclass) & (1048575)::bigint));

CREATE FUNCTION carteiro.new_id(first_id bigint) RETURNS bigint
    LANGUAGE sql
    RETURN carteiro.next_id(carteiro.announce(first_id));

CREATE FUNCTION carteiro.newest_feature() RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN 24;

CREATE FUNCTION carteiro.note_pruned() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO carteiro.pruned AS p (tenant_id, newest, times, newest_deleted)
    SELECT tenant_id, newest, 1, CASE WHEN current_setting('application_name') ~ '^carteiro-archive' THEN 0 ELSE newest END
    FROM (SELECT tenant_id, max(id) AS newest FROM gone GROUP BY 1 ORDER BY 1) each
    WHERE EXISTS (SELECT FROM carteiro.tenants WHERE id = each.tenant_id AND NOT erasing)
    ON CONFLICT (tenant_id) DO UPDATE SET newest = greatest(p.newest, excluded.newest), times = p.times + 1,
                                          newest_deleted = greatest(p.newest_deleted, excluded.newest_deleted);
    RETURN NULL;
END $$;

CREATE FUNCTION carteiro.note_writer() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.written_by := pg_current_xact_id()::xid;
    RETURN NEW;
END $$;

CREATE FUNCTION carteiro.own_migration() RETURNS integer
    LANGUAGE sql STABLE
    RETURN COALESCE((NULLIF(current_setting('carteiro.migration'::text, true), ''::text))::integer, 3);

CREATE FUNCTION carteiro.pause_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF coalesce(NEW.tenant_id, OLD.tenant_id) IS NOT NULL THEN
        PERFORM carteiro.renew_version(coalesce(NEW.tenant_id, OLD.tenant_id));
    ELSE
        LOCK carteiro.tenants IN SHARE MODE;
        INSERT INTO carteiro.tenant_versions SELECT id, gen_random_uuid() FROM carteiro.tenants ORDER BY id
        ON CONFLICT (tenant_id) DO UPDATE SET version = excluded.version;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION carteiro.promote(ids bigint[]) RETURNS void
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    -- A statement of its own, so that the next sees the webhooks that were being numbered meanwhile.
    PERFORM carteiro.lock_series(ids);
    WITH moved AS (
        UPDATE carteiro.series s
        SET head = (SELECT sequence FROM carteiro.queue WHERE series = s.id AND sequence >= s.head ORDER BY sequence LIMIT 1)
        WHERE id = ANY (ids) RETURNING id, head)
    UPDATE carteiro.queue SET endpoint_id = -endpoint_id, due_at = greatest(due_at, clock_timestamp())
    WHERE webhook_id = ANY (ARRAY(SELECT (SELECT webhook_id FROM carteiro.queue WHERE series = id AND sequence = head) FROM moved))
      AND endpoint_id < 0 AND paused_by IS NULL;
END $$;

CREATE FUNCTION carteiro.redacted_url(url text, request_headers text, request_body bytea) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN ((request_body IS NULL) AND (request_headers <> ''::text)) THEN url ELSE "substring"(url, '^[^/]*//[^/]*/?'::text) END;

CREATE FUNCTION carteiro.refuse_closed_tenant() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (SELECT closed_at FROM carteiro.tenants WHERE id = (to_jsonb(NEW) ->> TG_ARGV[0])::int FOR KEY SHARE) IS NOT NULL THEN
        RAISE 'the tenant is closed' USING ERRCODE = 'CR404';
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION carteiro.refuse_release() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'this release of Carteiro is too old for this database, and may not start, send or delete. Upgrade it'
    USING ERRCODE = 'CR002';
END $$;

CREATE TABLE carteiro.tenant_versions (
    tenant_id integer NOT NULL,
    version uuid NOT NULL
);

CREATE TABLE carteiro.tenants (
    id integer NOT NULL,
    tenant_key uuid NOT NULL,
    alias text COLLATE pg_catalog."C",
    name text NOT NULL,
    profile text NOT NULL COLLATE pg_catalog."C",
    erasing boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    certificate text COLLATE pg_catalog."C",
    certificate_urls text[],
    notice_emails text[] DEFAULT '{}'::text[] NOT NULL,
    language text DEFAULT 'en'::text NOT NULL,
    retention text,
    retention_seconds double precision,
    svix jsonb,
    closed_at timestamp with time zone
);

CREATE FUNCTION carteiro.renew_version(tenant integer) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO carteiro.tenant_versions (tenant_id, version)  SELECT tenants.id,
             gen_random_uuid() AS gen_random_uuid
            FROM carteiro.tenants
           WHERE (tenants.id = renew_version.tenant) ON CONFLICT(tenant_id) DO UPDATE SET version = excluded.version;
END;

CREATE FUNCTION carteiro.replaces_own_header(names text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (EXISTS (SELECT FROM unnest(replaces_own_header.names) name(name) WHERE (lower((name.name COLLATE "C")) = ANY (ARRAY['content-type'::text, 'user-agent'::text]))));

CREATE FUNCTION carteiro.series_hashes(endpoints integer[], plain uuid[], keyed uuid[]) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM carteiro.hash_keys WHERE used) THEN
        RETURN plain;
    END IF;
    RETURN ARRAY(
        SELECT coalesce((SELECT key_hash FROM carteiro.series WHERE endpoint_id = endpoint AND key_hash = keyed_hash), plain_hash)
        FROM unnest(endpoints, plain, keyed) WITH ORDINALITY AS given (endpoint, plain_hash, keyed_hash, place) ORDER BY place);
END $$;

CREATE FUNCTION carteiro.shown_actor(name text, actor_type text, key_id uuid) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (name !~* '^\s*(operator.?key|app.?portal|(application|key)\s+[0-9a-f-]{36})\s*$'::text) THEN name WHEN ((name = ('key '::text || (key_id)::text)) OR ((name = 'app portal'::text) AND (actor_type IS DISTINCT FROM 'key'::text))) THEN name WHEN (actor_type = 'user'::text) THEN (name || ' (user)'::text) WHEN (key_id IS NOT NULL) THEN (((name || ' (key '::text) || (key_id)::text) || ')'::text) ELSE name END;

CREATE FUNCTION carteiro.svix_profile() RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT profiles.name FROM carteiro.profiles WHERE (profiles.rules ? 'svix'::text));

CREATE FUNCTION carteiro.svix_second(svix jsonb, created_at timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN COALESCE(((svix ->> 'second'::text))::bigint, ((floor(date_part('epoch'::text, created_at)))::bigint - 1400000000));

CREATE FUNCTION carteiro.take_numbers(places integer[], endpoints integer[], key_hashes uuid[], OUT series bigint[], OUT sequences bigint[], OUT behind boolean[]) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    taken record;
    number bigint;
    place int;
BEGIN
    series := array_fill(0, ARRAY[cardinality(endpoints)]);
    sequences := series;
    behind := array_fill(false, ARRAY[cardinality(endpoints)]);
    FOR taken IN
        WITH wanted AS MATERIALIZED (
            SELECT endpoints[n] AS endpoint_id, key_hashes[n] AS key_hash, array_agg(n ORDER BY n) AS own
            FROM unnest(places) n WHERE key_hashes[n] <> '00000000-0000-0000-0000-000000000000' GROUP BY 1, 2),
        counted AS (
            INSERT INTO carteiro.series AS s (endpoint_id, key_hash, last, head)
            SELECT endpoint_id, key_hash, cardinality(own), 1 FROM wanted ORDER BY 1, 2
            ON CONFLICT (endpoint_id, key_hash) DO UPDATE SET last = s.last + excluded.last, head = coalesce(s.head, s.last + 1)
            RETURNING s.*)
        -- Grouping pairs the two, where a join would be a nested loop.
        SELECT max(id) AS id, max(last) AS last, max(head) AS head, max(own) AS own
        FROM (SELECT endpoint_id, key_hash, id, last, head, NULL AS own FROM counted
              UNION ALL SELECT endpoint_id, key_hash, NULL, NULL, NULL, own FROM wanted) pair
        GROUP BY endpoint_id, key_hash
    LOOP
        number := taken.last - cardinality(taken.own);
        FOREACH place IN ARRAY taken.own LOOP
            number := number + 1;
            series[place] := taken.id;
            sequences[place] := number;
            behind[place] := carteiro.is_behind(number, taken.head);
        END LOOP;
    END LOOP;
END $$;

CREATE FUNCTION carteiro.tenant_changed() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO ''
    AS $$
DECLARE
    health CONSTANT text[] = '{failing_since,timing_out,outage_announced}';
BEGIN
    IF TG_OP <> 'UPDATE' OR to_jsonb(OLD) - health <> to_jsonb(NEW) - health THEN
        PERFORM carteiro.renew_version((to_jsonb(coalesce(NEW, OLD)) ->> TG_ARGV[0])::int);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION carteiro.timeline() RETURNS integer
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int;
EXCEPTION WHEN feature_not_supported OR object_not_in_prerequisite_state OR insufficient_privilege THEN
    RETURN 1;
END $$;

CREATE FUNCTION carteiro.try_lock(key bigint) RETURNS boolean
    LANGUAGE sql
    RETURN CASE WHEN (carteiro.own_migration() >= carteiro.newest_feature()) THEN pg_try_advisory_lock(key) WHEN carteiro.admit_earlier_release() THEN pg_try_advisory_lock(key) ELSE NULL::boolean END;

CREATE FUNCTION carteiro.turn_on(feature text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    needed int;
    earlier int[];
BEGIN
    SELECT migration INTO STRICT needed FROM carteiro.features WHERE name = feature;
    -- An earlier release that connects after the look below waits for this transaction, and then sees what it wrote.
    PERFORM pg_advisory_xact_lock_shared(hashtext('carteiro'), 40);
    PERFORM pg_stat_clear_snapshot();
    earlier := ARRAY(SELECT pid FROM carteiro.fleet_sessions WHERE migration < needed);
    IF earlier <> '{}' THEN
        -- A session that is closing loses its lock a moment before its name, and would pass for the first release's.
        PERFORM pg_sleep(0.1);
        PERFORM pg_stat_clear_snapshot();
        IF EXISTS (SELECT FROM carteiro.fleet_sessions WHERE migration < needed AND pid = ANY (earlier)) THEN
            RAISE 'finish the upgrade before turning on %: an earlier release is still connected', feature
            USING ERRCODE = 'CR001', DETAIL = feature;
        END IF;
    END IF;
    UPDATE carteiro.features SET turned_on = true WHERE name = feature AND NOT turned_on;
END $$;

CREATE FUNCTION carteiro.turn_on_shaping() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM carteiro.turn_on(feature) FROM (VALUES
        ('channels', NEW.channels <> '{}' AND NEW.channels IS DISTINCT FROM OLD.channels),
        ('filter', NEW.filter IS NOT NULL AND OLD.filter IS NULL),
        ('template', NEW.template IS NOT NULL AND OLD.template IS NULL),
        ('a custom Content-Type or User-Agent',
         carteiro.replaces_own_header(NEW.header_names) AND NOT carteiro.replaces_own_header(OLD.header_names))
    ) features (feature, is_new) WHERE is_new;
    RETURN NEW;
END $$;

CREATE FUNCTION carteiro.turn_on_svix() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW.profile LIKE 'svix%' AND NEW.profile IS DISTINCT FROM OLD.profile AND NEW.profile = carteiro.svix_profile() THEN
        PERFORM carteiro.turn_on('the svix profile');
    END IF;
    RETURN NEW;
END $$;

CREATE AGGREGATE carteiro.sum_each(bigint[]) (
    SFUNC = carteiro.add_each,
    STYPE = bigint[]
);

CREATE TABLE carteiro.answers (
    request bytea NOT NULL,
    tenant_id integer,
    webhook_key uuid,
    sealed bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE carteiro.applications (
    id integer NOT NULL,
    client_id uuid NOT NULL,
    tenant_id integer NOT NULL,
    name text NOT NULL,
    secret_hash bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    ends_with_key uuid
);

ALTER TABLE carteiro.applications ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.applications_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.applied_migrations (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);

CREATE TABLE carteiro.archive (
    is_on boolean DEFAULT true NOT NULL,
    id uuid NOT NULL,
    writer uuid,
    pass_as_of timestamp with time zone,
    pass_done boolean DEFAULT true NOT NULL,
    expired_at timestamp with time zone,
    owned boolean DEFAULT true NOT NULL,
    CONSTRAINT archive_is_on_check CHECK (is_on)
);

ALTER TABLE carteiro.archive_erasures ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.archive_erasures_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.archive_writes (
    path text NOT NULL,
    abandoned_at timestamp with time zone
);

CREATE TABLE carteiro.former_archives (
    id uuid NOT NULL,
    turned_off_at timestamp with time zone DEFAULT carteiro.now() NOT NULL
);

CREATE VIEW carteiro.archives AS
 SELECT NULL::uuid AS former_archive,
    'infinity'::timestamp with time zone AS written_until
   FROM carteiro.archive
UNION ALL
 SELECT former_archives.id AS former_archive,
    former_archives.turned_off_at AS written_until
   FROM carteiro.former_archives;

CREATE TABLE carteiro.attempts (
    webhook_id bigint NOT NULL,
    started_at timestamp with time zone NOT NULL,
    number integer NOT NULL,
    duration_ms integer NOT NULL,
    http_status smallint,
    trigger text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL COLLATE pg_catalog."C",
    url text NOT NULL,
    request_headers text NOT NULL,
    error text,
    response_excerpt text,
    stage text COLLATE pg_catalog."C",
    request_body bytea,
    catch_up boolean,
    peer bytea,
    CONSTRAINT only_an_answer_has_a_status CHECK (((http_status IS NOT NULL) = (outcome = ANY ('{success,http_status}'::text[]))))
);

CREATE TABLE carteiro.audit (
    id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT carteiro.now() NOT NULL,
    tenant_id integer,
    actor text NOT NULL,
    role text NOT NULL,
    key_id uuid,
    action text NOT NULL,
    target text,
    details jsonb NOT NULL,
    changes jsonb,
    on_behalf_of text,
    actor_type text,
    support boolean,
    reason_for_operators text
);

ALTER TABLE carteiro.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.catch_ups (
    endpoint_id integer NOT NULL,
    probed_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    probed_due_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    probed_lock_key bigint DEFAULT 0 NOT NULL,
    recovered_at timestamp with time zone,
    widest integer
);

CREATE TABLE carteiro.certificates (
    id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    sealed bytea NOT NULL,
    subject text NOT NULL,
    not_after timestamp with time zone NOT NULL,
    sha256 text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);

ALTER TABLE carteiro.certificates ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.certificates_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.dashboard_links (
    token_hash bytea NOT NULL,
    key_hash bytea NOT NULL,
    tenant_id integer NOT NULL,
    role text NOT NULL,
    user_name text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    read_only boolean DEFAULT false NOT NULL,
    feature_flags text[] DEFAULT '{}'::text[] NOT NULL,
    CONSTRAINT dashboard_links_role_check CHECK ((role = ANY ('{member,admin,owner}'::text[])))
);

CREATE TABLE carteiro.dashboard_sessions (
    token_hash bytea NOT NULL,
    key_hash bytea NOT NULL,
    tenant_id integer,
    role text,
    user_name text,
    expires_at timestamp with time zone NOT NULL,
    read_only boolean DEFAULT false NOT NULL,
    feature_flags text[] DEFAULT '{}'::text[] NOT NULL,
    CONSTRAINT a_guest_is_whole CHECK ((((role IS NULL) AND (user_name IS NULL)) OR (ROW(role, user_name, tenant_id) IS NOT NULL))),
    CONSTRAINT dashboard_sessions_role_check CHECK ((role = ANY ('{member,admin,owner}'::text[])))
);

CREATE TABLE carteiro.endpoint_tallies (
    tenant_id integer NOT NULL,
    endpoint_id integer NOT NULL,
    span interval NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    successes bigint NOT NULL,
    failures bigint NOT NULL,
    answers bigint NOT NULL,
    answers_ms bigint NOT NULL
)
WITH (fillfactor='80');

CREATE TABLE carteiro.endpoints (
    id integer NOT NULL,
    endpoint_key uuid NOT NULL,
    tenant_id integer NOT NULL,
    client_id uuid,
    url text NOT NULL,
    description text,
    event_types text[] NOT NULL COLLATE pg_catalog."C",
    profile text NOT NULL COLLATE pg_catalog."C",
    secrets bytea,
    headers bytea,
    client_certificate bytea,
    header_names text[] DEFAULT '{}'::text[] NOT NULL,
    max_in_flight integer,
    rate_limit integer,
    failing_since timestamp with time zone,
    timing_out boolean DEFAULT false NOT NULL,
    outage_announced boolean DEFAULT false NOT NULL,
    disabled_at timestamp with time zone,
    deleted_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    channels text[] DEFAULT '{}'::text[] NOT NULL,
    filter text,
    template text,
    legacy_tls boolean DEFAULT false NOT NULL,
    http2 boolean DEFAULT false NOT NULL,
    title_case_headers boolean DEFAULT false NOT NULL,
    ca_pem text,
    oauth2 bytea,
    needs_openssl boolean DEFAULT false NOT NULL,
    catch_up_seconds integer,
    ordered boolean DEFAULT false NOT NULL,
    svix jsonb,
    public_key text,
    gated_features text[] DEFAULT '{}'::text[] NOT NULL,
    lacks text[] DEFAULT '{}'::text[] NOT NULL,
    held_by_import boolean DEFAULT false NOT NULL,
    CONSTRAINT endpoints_max_in_flight_check CHECK (((max_in_flight >= 1) AND (max_in_flight <= 10000))),
    CONSTRAINT endpoints_rate_limit_check CHECK ((rate_limit > 0)),
    CONSTRAINT only_a_deleted_endpoint_has_no_secret CHECK (((secrets IS NULL) = (deleted_at IS NOT NULL))),
    CONSTRAINT trouble_has_a_start CHECK (((failing_since IS NOT NULL) OR (NOT (timing_out OR outage_announced))))
);

ALTER TABLE carteiro.endpoints ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.endpoints_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.event_types (
    id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL,
    example text,
    recommended_action text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    svix jsonb
);

ALTER TABLE carteiro.event_types ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.event_types_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.events (
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    event_datetime timestamp with time zone NOT NULL,
    event_id uuid NOT NULL,
    tenant_id integer NOT NULL,
    client_id uuid,
    event_type text NOT NULL COLLATE pg_catalog."C",
    item_id text COLLATE pg_catalog."C",
    traceparent text,
    data bytea NOT NULL,
    channels text[],
    withdrawn boolean,
    ordering_key text COLLATE pg_catalog."C",
    redacted_at timestamp with time zone,
    svix_claim text,
    redact_at timestamp with time zone,
    tags text[]
);

CREATE TABLE carteiro.features (
    name text NOT NULL COLLATE pg_catalog."C",
    migration integer NOT NULL,
    uses text NOT NULL,
    turned_on boolean DEFAULT false NOT NULL
);

CREATE VIEW carteiro.fleet_sessions AS
 SELECT pg_locks.pid,
    (pg_locks.objid)::integer AS migration
   FROM pg_locks
  WHERE ((pg_locks.locktype = 'advisory'::text) AND (pg_locks.objsubid = 2) AND (pg_locks.classid = (hashtext('carteiro.migration'::text))::oid) AND (pg_locks.database = ( SELECT pg_database.oid
           FROM pg_database
          WHERE (pg_database.datname = current_database()))));

CREATE TABLE carteiro.hash_keys (
    id integer NOT NULL,
    sealed bytea NOT NULL,
    used boolean DEFAULT false NOT NULL
);

ALTER TABLE carteiro.hash_keys ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.hash_keys_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW carteiro.held_locks AS
 SELECT (((pg_locks.classid)::bigint << 32) | (pg_locks.objid)::bigint) AS lock_key
   FROM pg_locks
  WHERE ((pg_locks.locktype = 'advisory'::text) AND (pg_locks.objsubid = 1) AND pg_locks.granted AND (pg_locks.database = ( SELECT pg_database.oid
           FROM pg_database
          WHERE (pg_database.datname = current_database()))));

CREATE SEQUENCE carteiro.id_floor
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE carteiro.idempotency_keys (
    key bytea NOT NULL,
    request bytea NOT NULL,
    has_acted boolean DEFAULT false NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE carteiro.job_parts (
    job_id bigint NOT NULL,
    done_to bigint NOT NULL,
    webhook_ids bigint[] NOT NULL,
    sent integer DEFAULT 0 NOT NULL,
    failed integer DEFAULT 0 NOT NULL,
    unfinished integer NOT NULL,
    recount_at timestamp with time zone DEFAULT carteiro.now() NOT NULL,
    was_due timestamp with time zone[],
    open_ids bigint[],
    unattempted integer,
    kept_sent integer DEFAULT 0 NOT NULL,
    kept_failed integer DEFAULT 0 NOT NULL
);

CREATE TABLE carteiro.jobs (
    id bigint NOT NULL,
    job_key uuid NOT NULL,
    tenant_id integer,
    kind text NOT NULL COLLATE pg_catalog."C",
    state text DEFAULT 'running'::text NOT NULL COLLATE pg_catalog."C",
    operators_only boolean NOT NULL,
    event_type text COLLATE pg_catalog."C",
    task text,
    until_id bigint NOT NULL,
    counted_to bigint NOT NULL,
    done_to bigint DEFAULT 0 NOT NULL,
    matched bigint NOT NULL,
    processed bigint DEFAULT 0 NOT NULL,
    deferred bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    taken_until timestamp with time zone DEFAULT carteiro.now() NOT NULL,
    created_at timestamp with time zone DEFAULT carteiro.now() NOT NULL,
    left_postgres boolean DEFAULT false NOT NULL,
    by_operator boolean DEFAULT false NOT NULL,
    CONSTRAINT jobs_check CHECK (((task IS NOT NULL) = (state = 'running'::text))),
    CONSTRAINT jobs_state_check CHECK ((state = ANY ('{running,done,stopped}'::text[])))
)
WITH (fillfactor='70');

ALTER TABLE carteiro.jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.keys (
    id integer NOT NULL,
    key_id uuid NOT NULL,
    key_hash bytea NOT NULL,
    role text NOT NULL,
    tenant_id integer,
    name text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    support boolean DEFAULT false NOT NULL,
    tenant_ids integer[],
    event_types text[],
    last_used_at timestamp with time zone,
    CONSTRAINT a_limited_key_is_hidden_from_earlier_releases CHECK (((octet_length(key_hash) = 33) = (support OR (num_nonnulls(expires_at, tenant_ids, event_types) > 0)))),
    CONSTRAINT only_a_tenants_role_has_a_tenant CHECK ((role = ANY ((
CASE
    WHEN (tenant_id IS NULL) THEN '{operator,publisher}'::text
    ELSE '{member,admin,owner}'::text
END)::text[])))
);

ALTER TABLE carteiro.keys ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.keys_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.mailboxes (
    tenant_id integer NOT NULL,
    next_at timestamp with time zone NOT NULL,
    gap interval NOT NULL
);

CREATE TABLE carteiro.migration_steps (
    version integer NOT NULL,
    done integer NOT NULL
);

CREATE VIEW carteiro.migrations AS
 SELECT applied_migrations.version,
    applied_migrations.name,
    applied_migrations.applied_on,
    applied_migrations.checksum
   FROM carteiro.applied_migrations
  WHERE
        CASE
            WHEN ((current_setting('application_name'::text) = 'carteiro-check'::text) AND (current_query() = 'SELECT count(*) FROM carteiro.migrations'::text)) THEN carteiro.refuse_release()
            ELSE true
        END;

CREATE TABLE carteiro.notices (
    id bigint NOT NULL,
    tenant_id integer NOT NULL,
    event_type text NOT NULL,
    data text NOT NULL,
    created_at timestamp with time zone DEFAULT carteiro.now() NOT NULL
);

ALTER TABLE carteiro.notices ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.notices_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.pauses (
    id integer NOT NULL,
    pause_key uuid NOT NULL,
    tenant_id integer,
    event_type text COLLATE pg_catalog."C",
    reason text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE VIEW carteiro.restore_hold AS
 SELECT origin.held_since
   FROM carteiro.origin
  WHERE (origin.only_row AND (origin.held_since IS NOT NULL));

CREATE VIEW carteiro.open_endpoints AS
 SELECT p.id,
    p.tenant_id
   FROM carteiro.endpoints p
  WHERE ((p.deleted_at IS NOT NULL) OR ((p.disabled_at IS NULL) AND (NOT (EXISTS ( SELECT restore_hold.held_since
           FROM carteiro.restore_hold))) AND (( SELECT true
           FROM carteiro.pauses
          WHERE ((pauses.tenant_id IS NULL) AND (pauses.event_type IS NULL))
         LIMIT 1) IS NULL) AND (( SELECT true
           FROM carteiro.pauses
          WHERE ((pauses.tenant_id = p.tenant_id) AND (pauses.event_type IS NULL))
         LIMIT 1) IS NULL)));

CREATE TABLE carteiro.owed_notices (
    tenant_id integer NOT NULL,
    address text NOT NULL,
    id bigint NOT NULL,
    event_type text NOT NULL,
    data text NOT NULL,
    created_at timestamp with time zone DEFAULT carteiro.now() NOT NULL,
    next_at timestamp with time zone NOT NULL
);

CREATE UNLOGGED TABLE carteiro.paces (
    endpoint_id integer NOT NULL,
    next_at timestamp with time zone NOT NULL
);

ALTER TABLE carteiro.pauses ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.pauses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.portal_tokens (
    token_hash bytea NOT NULL,
    key_hash bytea NOT NULL,
    tenant_id integer NOT NULL,
    read_only boolean NOT NULL,
    feature_flags text[] NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    session_id text
);

CREATE TABLE carteiro.pruned (
    tenant_id integer NOT NULL,
    newest bigint NOT NULL,
    times bigint NOT NULL,
    newest_deleted bigint DEFAULT 0 NOT NULL
);

CREATE TABLE carteiro.queue (
    webhook_id bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    lock_key bigint NOT NULL,
    endpoint_id integer NOT NULL,
    size integer NOT NULL,
    replayed boolean DEFAULT false NOT NULL,
    paused_by integer,
    pulled boolean,
    not_before timestamp with time zone,
    series bigint,
    sequence bigint
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');

CREATE TABLE carteiro.redacted_events (
    event_id uuid NOT NULL,
    tenant_id integer NOT NULL,
    event_datetime timestamp with time zone NOT NULL
);

CREATE TABLE carteiro.resends (
    lock_key bigint NOT NULL,
    webhook_id bigint NOT NULL,
    endpoint_id integer NOT NULL,
    was_cancelled boolean NOT NULL,
    tried_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE carteiro.retention (
    setting text NOT NULL COLLATE pg_catalog."C",
    in_force text,
    in_force_seconds double precision,
    waiting text,
    waiting_seconds double precision,
    CONSTRAINT retention_setting_check CHECK ((setting = ANY ('{retention,archive_retention}'::text[])))
);

CREATE TABLE carteiro.series (
    id bigint NOT NULL,
    endpoint_id integer NOT NULL,
    key_hash uuid NOT NULL,
    last bigint NOT NULL,
    head bigint
)
WITH (fillfactor='70');

ALTER TABLE carteiro.series ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.series_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.tallies (
    tenant_id integer,
    starts_at timestamp with time zone NOT NULL,
    successes bigint NOT NULL,
    failures bigint NOT NULL,
    answers bigint[] NOT NULL
)
WITH (fillfactor='80');

ALTER TABLE ONLY carteiro.tallies REPLICA IDENTITY FULL;

CREATE VIEW carteiro.tenant_pauses AS
 SELECT t.id AS tenant_id,
    h.id,
    h.event_type
   FROM (carteiro.tenants t
     CROSS JOIN LATERAL ( SELECT pauses.id,
            pauses.event_type
           FROM carteiro.pauses
          WHERE (pauses.tenant_id = t.id)
        UNION ALL
         SELECT pauses.id,
            pauses.event_type
           FROM carteiro.pauses
          WHERE (pauses.tenant_id IS NULL)) h);

ALTER TABLE carteiro.tenants ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.tenants_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.webhooks (
    id bigint NOT NULL,
    event bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    webhook_key uuid NOT NULL,
    tenant_id integer NOT NULL,
    endpoint_id integer NOT NULL,
    version integer DEFAULT 0 NOT NULL,
    failed_attempts integer DEFAULT 0 NOT NULL,
    total_attempts integer DEFAULT 0 NOT NULL,
    step smallint DEFAULT 0 NOT NULL,
    last_http_status smallint,
    state text DEFAULT 'unfinished'::text NOT NULL COLLATE pg_catalog."C",
    failure_reason text COLLATE pg_catalog."C",
    profile text NOT NULL COLLATE pg_catalog."C",
    event_type text NOT NULL COLLATE pg_catalog."C",
    item_id text COLLATE pg_catalog."C",
    client_id uuid,
    cancelling boolean,
    ordering_key text COLLATE pg_catalog."C",
    series bigint,
    sequence bigint,
    redacted_at timestamp with time zone,
    epoch bigint DEFAULT carteiro.epoch(),
    CONSTRAINT failures_are_attempts CHECK ((failed_attempts <= total_attempts)),
    CONSTRAINT only_a_failed_webhook_has_a_reason CHECK (
CASE
    WHEN (failure_reason IS NULL) THEN (state = ANY ('{unfinished,sent}'::text[]))
    ELSE ((state = 'failed'::text) AND (failure_reason = ANY ('{exhausted,expired,cancelled,endpoint_deleted}'::text[])))
END)
)
WITH (fillfactor='50');

CREATE VIEW carteiro.whereabouts AS
 SELECT (pg_control_system()).system_identifier AS system_id,
    ( SELECT pg_database.oid
           FROM pg_database
          WHERE (pg_database.datname = current_database())) AS database_oid,
    ('carteiro.origin'::regclass)::oid AS table_oid,
    carteiro.timeline() AS timeline;

ALTER TABLE carteiro.tenants
    ADD CONSTRAINT a_certificate_has_its_urls CHECK (((certificate IS NULL) = (certificate_urls IS NULL))) NOT VALID;

ALTER TABLE ONLY carteiro.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (request);

ALTER TABLE ONLY carteiro.applications
    ADD CONSTRAINT applications_client_id_key UNIQUE (client_id);

ALTER TABLE ONLY carteiro.applications
    ADD CONSTRAINT applications_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.archive_erasures
    ADD CONSTRAINT archive_erasures_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.archive
    ADD CONSTRAINT archive_pkey PRIMARY KEY (is_on);

ALTER TABLE ONLY carteiro.archive_writes
    ADD CONSTRAINT archive_writes_pkey PRIMARY KEY (path);

ALTER TABLE ONLY carteiro.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (webhook_id, number);

ALTER TABLE ONLY carteiro.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.catch_ups
    ADD CONSTRAINT catch_ups_pkey PRIMARY KEY (endpoint_id);

ALTER TABLE ONLY carteiro.certificates
    ADD CONSTRAINT certificates_name_key UNIQUE (name);

ALTER TABLE ONLY carteiro.certificates
    ADD CONSTRAINT certificates_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.dashboard_links
    ADD CONSTRAINT dashboard_links_pkey PRIMARY KEY (token_hash);

ALTER TABLE ONLY carteiro.dashboard_sessions
    ADD CONSTRAINT dashboard_sessions_pkey PRIMARY KEY (token_hash);

ALTER TABLE ONLY carteiro.endpoint_tallies
    ADD CONSTRAINT endpoint_tallies_pkey PRIMARY KEY (tenant_id, endpoint_id, span, starts_at);

ALTER TABLE ONLY carteiro.endpoints
    ADD CONSTRAINT endpoints_endpoint_key_key UNIQUE (endpoint_key);

ALTER TABLE ONLY carteiro.endpoints
    ADD CONSTRAINT endpoints_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.event_types
    ADD CONSTRAINT event_types_name_key UNIQUE (name);

ALTER TABLE ONLY carteiro.event_types
    ADD CONSTRAINT event_types_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.events
    ADD CONSTRAINT events_event_id_tenant_id_key UNIQUE (event_id, tenant_id);

ALTER TABLE ONLY carteiro.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.features
    ADD CONSTRAINT features_pkey PRIMARY KEY (name);

ALTER TABLE ONLY carteiro.former_archives
    ADD CONSTRAINT former_archives_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.hash_keys
    ADD CONSTRAINT hash_keys_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (key);

ALTER TABLE ONLY carteiro.job_parts
    ADD CONSTRAINT job_parts_pkey PRIMARY KEY (job_id, done_to);

ALTER TABLE ONLY carteiro.jobs
    ADD CONSTRAINT jobs_job_key_key UNIQUE (job_key);

ALTER TABLE ONLY carteiro.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_key_hash_key UNIQUE (key_hash);

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_key_id_key UNIQUE (key_id);

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.mailboxes
    ADD CONSTRAINT mailboxes_pkey PRIMARY KEY (tenant_id);

ALTER TABLE ONLY carteiro.migration_steps
    ADD CONSTRAINT migration_steps_pkey PRIMARY KEY (version);

ALTER TABLE ONLY carteiro.applied_migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY carteiro.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.origin
    ADD CONSTRAINT origin_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY carteiro.owed_notices
    ADD CONSTRAINT owed_notices_pkey PRIMARY KEY (tenant_id, address, id);

ALTER TABLE ONLY carteiro.paces
    ADD CONSTRAINT paces_pkey PRIMARY KEY (endpoint_id);

ALTER TABLE ONLY carteiro.pauses
    ADD CONSTRAINT pauses_pause_key_key UNIQUE (pause_key);

ALTER TABLE ONLY carteiro.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.portal_tokens
    ADD CONSTRAINT portal_tokens_pkey PRIMARY KEY (token_hash);

ALTER TABLE ONLY carteiro.profiles
    ADD CONSTRAINT profiles_pkey PRIMARY KEY (name);

ALTER TABLE ONLY carteiro.pruned
    ADD CONSTRAINT pruned_pkey PRIMARY KEY (tenant_id);

ALTER TABLE ONLY carteiro.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (webhook_id);

ALTER TABLE ONLY carteiro.redacted_events
    ADD CONSTRAINT redacted_events_pkey PRIMARY KEY (tenant_id, event_id);

ALTER TABLE ONLY carteiro.resends
    ADD CONSTRAINT resends_pkey PRIMARY KEY (lock_key);

ALTER TABLE ONLY carteiro.retention
    ADD CONSTRAINT retention_pkey PRIMARY KEY (setting);

ALTER TABLE ONLY carteiro.series
    ADD CONSTRAINT series_id_key UNIQUE (id);

ALTER TABLE ONLY carteiro.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (endpoint_id, key_hash);

ALTER TABLE ONLY carteiro.tallies
    ADD CONSTRAINT tallies_tenant_id_starts_at_key UNIQUE NULLS NOT DISTINCT (tenant_id, starts_at);

ALTER TABLE ONLY carteiro.tenant_versions
    ADD CONSTRAINT tenant_versions_pkey PRIMARY KEY (tenant_id);

ALTER TABLE ONLY carteiro.tenants
    ADD CONSTRAINT tenants_alias_key UNIQUE (alias);

ALTER TABLE ONLY carteiro.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.tenants
    ADD CONSTRAINT tenants_tenant_key_key UNIQUE (tenant_key);

ALTER TABLE ONLY carteiro.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.webhooks
    ADD CONSTRAINT webhooks_webhook_key_key UNIQUE (webhook_key);

CREATE INDEX answers_expires_at_idx ON carteiro.answers USING btree (expires_at);

CREATE INDEX answers_tenant_id_idx ON carteiro.answers USING btree (tenant_id);

CREATE INDEX answers_webhook_key_idx ON carteiro.answers USING btree (webhook_key) WHERE (webhook_key IS NOT NULL);

CREATE INDEX applications_tenant_id_idx ON carteiro.applications USING btree (tenant_id);

CREATE INDEX archive_erasures_by_files ON carteiro.archive_erasures USING btree (files_of);

CREATE INDEX archive_erasures_of_job ON carteiro.archive_erasures USING btree (job_id);

CREATE INDEX audit_of_job ON carteiro.audit USING btree (((details ->> 'job_key'::text))) WHERE ((details ->> 'job_key'::text) IS NOT NULL);

CREATE INDEX audit_tenant_id_id_idx ON carteiro.audit USING btree (tenant_id, id);

CREATE INDEX catch_ups_endpoint_id_idx ON carteiro.catch_ups USING btree (endpoint_id) WHERE (recovered_at IS NOT NULL);

CREATE INDEX dashboard_links_tenant_id_idx ON carteiro.dashboard_links USING btree (tenant_id);

CREATE INDEX dashboard_sessions_tenant_id_idx ON carteiro.dashboard_sessions USING btree (tenant_id);

CREATE INDEX endpoint_tallies_span_starts_at_idx ON carteiro.endpoint_tallies USING btree (span, starts_at);

CREATE INDEX endpoints_deleted ON carteiro.endpoints USING btree (deleted_at) WHERE (deleted_at IS NOT NULL);

CREATE INDEX endpoints_failing_since_idx ON carteiro.endpoints USING btree (failing_since) WHERE (failing_since IS NOT NULL);

CREATE INDEX endpoints_gated ON carteiro.endpoints USING btree (id) WHERE (gated_features <> '{}'::text[]);

CREATE UNIQUE INDEX endpoints_svix_uid ON carteiro.endpoints USING btree (tenant_id, ((svix ->> 'uid'::text))) WHERE ((svix IS NOT NULL) AND (deleted_at IS NULL));

CREATE INDEX endpoints_tenant_id_idx ON carteiro.endpoints USING btree (tenant_id);

CREATE INDEX endpoints_to_announce ON carteiro.endpoints USING btree (failing_since) WHERE ((failing_since IS NOT NULL) AND (NOT outage_announced));

CREATE INDEX endpoints_to_probe ON carteiro.endpoints USING btree ((((catch_up_seconds IS NULL))::integer), id) WHERE ((failing_since IS NOT NULL) AND (disabled_at IS NULL) AND (catch_up_seconds IS DISTINCT FROM 0));

CREATE INDEX events_item_id_idx ON carteiro.events USING btree (item_id) WHERE (event_type = ANY (ARRAY['carteiro.webhook.failed'::text, 'carteiro.endpoint.disabled'::text, 'carteiro.endpoint.failing'::text, 'carteiro.endpoint.recovered'::text]));

CREATE INDEX events_tenant_id_id_idx ON carteiro.events USING btree (tenant_id, id);

CREATE INDEX events_that_are_arrays ON carteiro.events USING btree (id) WHERE (SUBSTRING(data FROM 1 FOR 1) = '\x5b'::bytea);

CREATE INDEX events_to_redact ON carteiro.events USING btree (redact_at) WHERE (redact_at IS NOT NULL);

CREATE INDEX events_withdrawn ON carteiro.events USING btree (id) WHERE withdrawn;

CREATE INDEX idempotency_keys_expires_at_idx ON carteiro.idempotency_keys USING btree (expires_at);

CREATE INDEX job_parts_recount_at_idx ON carteiro.job_parts USING btree (recount_at) WHERE (unfinished > 0);

CREATE INDEX jobs_id_idx ON carteiro.jobs USING btree (id) WHERE (state = 'running'::text);

CREATE INDEX jobs_tenant_id_id_idx ON carteiro.jobs USING btree (tenant_id, id);

CREATE INDEX keys_tenant_id_id_idx ON carteiro.keys USING btree (tenant_id, id);

CREATE INDEX notices_tenant_id_id_idx ON carteiro.notices USING btree (tenant_id, id);

CREATE INDEX owed_notices_due ON carteiro.owed_notices USING btree (next_at);

CREATE INDEX pauses_tenant_id_idx ON carteiro.pauses USING btree (tenant_id);

CREATE INDEX portal_tokens_tenant_id_expires_at_idx ON carteiro.portal_tokens USING btree (tenant_id, expires_at);

CREATE INDEX queue_due ON carteiro.queue USING btree ((due_at AT TIME ZONE 'UTC'::text));

CREATE INDEX queue_endpoint_id_replayed_due_at_lock_key_idx ON carteiro.queue USING btree (endpoint_id, replayed, due_at, lock_key);

CREATE INDEX queue_paused ON carteiro.queue USING btree (paused_by, due_at) WHERE (paused_by IS NOT NULL);

CREATE INDEX queue_series ON carteiro.queue USING btree (series, sequence) WHERE (series IS NOT NULL);

CREATE INDEX resends_of_endpoint ON carteiro.resends USING btree (endpoint_id, tried_at);

CREATE INDEX tallies_starts_at_idx ON carteiro.tallies USING btree (starts_at);

CREATE INDEX tallies_starts_at_idx1 ON carteiro.tallies USING btree (starts_at) WHERE (date_part('minute'::text, (starts_at AT TIME ZONE 'UTC'::text)) <> (0)::double precision);

CREATE INDEX tenants_being_erased ON carteiro.tenants USING btree (id) WHERE erasing;

CREATE INDEX tenants_with_a_retention ON carteiro.tenants USING btree (id) WHERE (retention IS NOT NULL);

CREATE INDEX webhooks_client_id_id_idx ON carteiro.webhooks USING btree (client_id, id) WHERE (client_id IS NOT NULL);

CREATE INDEX webhooks_endpoint_id_id_idx ON carteiro.webhooks USING btree (endpoint_id, id);

CREATE INDEX webhooks_event_idx ON carteiro.webhooks USING btree (event);

CREATE INDEX webhooks_event_type_tenant_id_id_idx ON carteiro.webhooks USING btree (event_type, tenant_id, id);

CREATE INDEX webhooks_item_id_id_idx ON carteiro.webhooks USING btree (item_id, id) WHERE (item_id IS NOT NULL);

CREATE INDEX webhooks_ordering_key ON carteiro.webhooks USING btree (ordering_key, id) WHERE (ordering_key IS NOT NULL);

CREATE INDEX webhooks_sequence ON carteiro.webhooks USING btree (sequence, tenant_id) WHERE (sequence IS NOT NULL);

CREATE INDEX webhooks_tenant_id_id_idx ON carteiro.webhooks USING btree (tenant_id, id);

CREATE INDEX webhooks_tenant_id_id_idx1 ON carteiro.webhooks USING btree (tenant_id, id) WHERE (failure_reason IS NOT NULL);

CREATE TRIGGER guard_deletion BEFORE UPDATE OF deleted_at ON carteiro.endpoints FOR EACH STATEMENT EXECUTE FUNCTION carteiro.guard_deletion();

CREATE TRIGGER guard_deletion BEFORE DELETE ON carteiro.tenants FOR EACH STATEMENT EXECUTE FUNCTION carteiro.guard_deletion();

CREATE TRIGGER guard_deletion BEFORE DELETE ON carteiro.webhooks FOR EACH STATEMENT EXECUTE FUNCTION carteiro.guard_deletion();

CREATE TRIGGER note_pruned AFTER DELETE ON carteiro.events REFERENCING OLD TABLE AS gone FOR EACH STATEMENT WHEN ((current_setting('application_name'::text) ~ '^carteiro-(chores|archive)'::text)) EXECUTE FUNCTION carteiro.note_pruned();

CREATE TRIGGER note_writer BEFORE UPDATE ON carteiro.origin FOR EACH ROW EXECUTE FUNCTION carteiro.note_writer();

CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.applications FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.dashboard_links FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.dashboard_sessions FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.endpoints FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.keys FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

CREATE TRIGGER refuse_closed_tenant BEFORE INSERT ON carteiro.portal_tokens FOR EACH ROW EXECUTE FUNCTION carteiro.refuse_closed_tenant('tenant_id');

CREATE TRIGGER refuse_closed_tenant BEFORE UPDATE ON carteiro.tenants FOR EACH ROW WHEN (((old.closed_at IS NOT NULL) AND ((new.alias IS NOT NULL) OR (new.certificate IS NOT NULL) OR (new.notice_emails <> '{}'::text[])))) EXECUTE FUNCTION carteiro.refuse_closed_tenant('id');

CREATE TRIGGER renew_version AFTER INSERT OR DELETE ON carteiro.applications FOR EACH ROW EXECUTE FUNCTION carteiro.tenant_changed('tenant_id');

CREATE TRIGGER renew_version AFTER INSERT OR DELETE OR UPDATE ON carteiro.endpoints FOR EACH ROW EXECUTE FUNCTION carteiro.tenant_changed('tenant_id');

CREATE TRIGGER renew_version AFTER UPDATE OF held_since ON carteiro.origin FOR EACH ROW EXECUTE FUNCTION carteiro.hold_changed();

CREATE TRIGGER renew_version AFTER INSERT OR DELETE ON carteiro.pauses FOR EACH ROW EXECUTE FUNCTION carteiro.pause_changed();

CREATE TRIGGER renew_version AFTER UPDATE ON carteiro.tenants FOR EACH ROW EXECUTE FUNCTION carteiro.tenant_changed('id');

CREATE TRIGGER turn_on_shaping BEFORE INSERT OR UPDATE OF channels, filter, template, header_names ON carteiro.endpoints FOR EACH ROW EXECUTE FUNCTION carteiro.turn_on_shaping();

CREATE TRIGGER turn_on_svix BEFORE INSERT OR UPDATE OF profile ON carteiro.endpoints FOR EACH ROW EXECUTE FUNCTION carteiro.turn_on_svix();

CREATE TRIGGER turn_on_svix BEFORE INSERT OR UPDATE OF profile ON carteiro.tenants FOR EACH ROW EXECUTE FUNCTION carteiro.turn_on_svix();

ALTER TABLE ONLY carteiro.answers
    ADD CONSTRAINT answers_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.applications
    ADD CONSTRAINT applications_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.audit
    ADD CONSTRAINT audit_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.catch_ups
    ADD CONSTRAINT catch_ups_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES carteiro.endpoints(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.dashboard_links
    ADD CONSTRAINT dashboard_links_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.dashboard_sessions
    ADD CONSTRAINT dashboard_sessions_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.endpoint_tallies
    ADD CONSTRAINT endpoint_tallies_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.endpoints
    ADD CONSTRAINT endpoints_profile_fkey FOREIGN KEY (profile) REFERENCES carteiro.profiles(name);

ALTER TABLE ONLY carteiro.endpoints
    ADD CONSTRAINT endpoints_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.job_parts
    ADD CONSTRAINT job_parts_job_id_fkey FOREIGN KEY (job_id) REFERENCES carteiro.jobs(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.jobs
    ADD CONSTRAINT jobs_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.mailboxes
    ADD CONSTRAINT mailboxes_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.notices
    ADD CONSTRAINT notices_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.owed_notices
    ADD CONSTRAINT owed_notices_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.paces
    ADD CONSTRAINT paces_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES carteiro.endpoints(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.pauses
    ADD CONSTRAINT pauses_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.portal_tokens
    ADD CONSTRAINT portal_tokens_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.pruned
    ADD CONSTRAINT pruned_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.redacted_events
    ADD CONSTRAINT redacted_events_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.series
    ADD CONSTRAINT series_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES carteiro.endpoints(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.tallies
    ADD CONSTRAINT tallies_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.tenant_versions
    ADD CONSTRAINT tenant_versions_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.tenants
    ADD CONSTRAINT tenants_certificate_fkey FOREIGN KEY (certificate) REFERENCES carteiro.certificates(name) NOT VALID;

ALTER TABLE ONLY carteiro.tenants
    ADD CONSTRAINT tenants_profile_fkey FOREIGN KEY (profile) REFERENCES carteiro.profiles(name);
