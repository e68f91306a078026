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

CREATE FUNCTION carteiro.catch_up_every(seconds integer, profile text, setting double precision) RETURNS interval
    LANGUAGE sql IMMUTABLE
    RETURN (NULLIF(COALESCE((seconds)::double precision, CASE WHEN (profile <> ALL (ARRAY['qitech'::text, 'malvo'::text])) THEN setting ELSE NULL::double precision END), (0)::double precision) * '00:00:01'::interval);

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

CREATE FUNCTION carteiro.guard_deletion() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF carteiro.own_migration() < carteiro.newest_feature() AND current_setting('application_name') LIKE 'carteiro-%' THEN
        PERFORM carteiro.admit_earlier_release();
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION carteiro.holds_type(pattern text, event_type text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((pattern IS NULL) OR (pattern = event_type) OR (("right"(pattern, 1) = '*'::text) AND starts_with(event_type, "left"(pattern, '-1'::integer))));

CREATE FUNCTION carteiro.is_behind(sequence bigint, head bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (sequence > head);

CREATE FUNCTION carteiro.lock_key(webhook_key uuid) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((('x'::text || "left"(encode(uuid_send(webhook_key), 'hex'::text), 16)))::bit(64))::bigint;

CREATE FUNCTION carteiro.lock_series(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM (SELECT * FROM carteiro.series WHERE id = ANY (ids) ORDER BY endpoint_id + 0, key_hash FOR NO KEY UPDATE) locked;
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
    RETURN 12;

CREATE FUNCTION carteiro.note_pruned() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO carteiro.pruned AS p
    SELECT * FROM (SELECT tenant_id, max(id), 1 FROM gone GROUP BY 1 ORDER BY 1) each
    WHERE EXISTS (SELECT FROM carteiro.tenants WHERE id = each.tenant_id AND NOT erasing)
    ON CONFLICT (tenant_id) DO UPDATE SET newest = greatest(p.newest, excluded.newest), times = p.times + 1;
    RETURN NULL;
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
    svix jsonb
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

CREATE TABLE carteiro.profiles (
    name text NOT NULL COLLATE pg_catalog."C",
    rules jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    private boolean DEFAULT false NOT NULL
);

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
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

ALTER TABLE carteiro.applications ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.applications_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE carteiro.archive (
    is_on boolean DEFAULT true NOT NULL,
    id uuid NOT NULL,
    writer uuid,
    pass_as_of timestamp with time zone,
    pass_done boolean DEFAULT true NOT NULL,
    expired_at timestamp with time zone,
    CONSTRAINT archive_is_on_check CHECK (is_on)
);

CREATE TABLE carteiro.archive_erasures (
    id bigint NOT NULL,
    tenant_key uuid NOT NULL,
    erasure jsonb NOT NULL,
    job_id bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL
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
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    tenant_id integer,
    actor text NOT NULL,
    role text NOT NULL,
    key_id uuid,
    action text NOT NULL,
    target text,
    details jsonb NOT NULL,
    changes jsonb,
    on_behalf_of text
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
    CONSTRAINT dashboard_links_role_check CHECK ((role = ANY ('{member,admin,owner}'::text[])))
);

CREATE TABLE carteiro.dashboard_sessions (
    token_hash bytea NOT NULL,
    key_hash bytea NOT NULL,
    tenant_id integer,
    role text,
    user_name text,
    expires_at timestamp with time zone NOT NULL,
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
    svix_claim text
);

CREATE TABLE carteiro.features (
    name text NOT NULL COLLATE pg_catalog."C",
    migration integer NOT NULL,
    uses text NOT NULL,
    turned_on boolean DEFAULT false NOT NULL
);

CREATE VIEW carteiro.fleet_sessions AS
 SELECT a.pid,
    COALESCE((mark.objid)::integer, 3) AS migration
   FROM (pg_stat_activity a
     LEFT JOIN pg_locks mark ON (((mark.pid = a.pid) AND (mark.locktype = 'advisory'::text) AND (mark.objsubid = 2) AND (mark.classid = (hashtext('carteiro.migration'::text))::oid))))
  WHERE ((a.datname = current_database()) AND ((mark.pid IS NOT NULL) OR (a.application_name ~ '^carteiro-(delivery|management|history|chores|locks)( |$)'::text)));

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

CREATE TABLE carteiro.job_parts (
    job_id bigint NOT NULL,
    done_to bigint NOT NULL,
    webhook_ids bigint[] NOT NULL,
    sent integer DEFAULT 0 NOT NULL,
    failed integer DEFAULT 0 NOT NULL,
    unfinished integer NOT NULL,
    recount_at timestamp with time zone DEFAULT now() NOT NULL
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
    taken_until timestamp with time zone DEFAULT now() NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    left_postgres boolean DEFAULT false NOT NULL,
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

CREATE TABLE carteiro.migrations (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);

CREATE TABLE carteiro.notices (
    id bigint NOT NULL,
    tenant_id integer NOT NULL,
    event_type text NOT NULL,
    data text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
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

CREATE VIEW carteiro.open_endpoints AS
 SELECT p.id,
    p.tenant_id
   FROM carteiro.endpoints p
  WHERE ((p.deleted_at IS NOT NULL) OR ((p.disabled_at IS NULL) AND (( SELECT true
           FROM carteiro.pauses
          WHERE ((pauses.tenant_id IS NULL) AND (pauses.event_type IS NULL))
         LIMIT 1) IS NULL) AND (( SELECT true
           FROM carteiro.pauses
          WHERE ((pauses.tenant_id = p.tenant_id) AND (pauses.event_type IS NULL))
         LIMIT 1) IS NULL)));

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
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE carteiro.pruned (
    tenant_id integer NOT NULL,
    newest bigint NOT NULL,
    times bigint NOT NULL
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
    CONSTRAINT failures_are_attempts CHECK ((failed_attempts <= total_attempts)),
    CONSTRAINT only_a_failed_webhook_has_a_reason CHECK (
CASE
    WHEN (failure_reason IS NULL) THEN (state = ANY ('{unfinished,sent}'::text[]))
    ELSE ((state = 'failed'::text) AND (failure_reason = ANY ('{exhausted,expired,cancelled,endpoint_deleted}'::text[])))
END)
)
WITH (fillfactor='50');

INSERT INTO carteiro.applications OVERRIDING SYSTEM VALUE VALUES
	(1, '4346d27f-81f7-4993-b15a-c0d7ea0135e6', 1, 'app', '\xef892e34997cd98d557f95477cfb59e3a33e2279c3f58742a71435c3ad6c25ad', '2026-12-30 03:08:01.48539+00');

INSERT INTO carteiro.archive VALUES
	(true, 'fbb547cb-da65-4e84-ac96-266b620040d4', '6be5b087-b524-4124-b310-5a99ab28c720', '2026-12-30 03:08:07.649358+00', true, NULL);

INSERT INTO carteiro.attempts VALUES
	(1885968878438187014, '2026-12-30 03:08:00.924644+00', 1, 34, 500, 'first', 'http_status', 'http://127.0.0.1:40505/hook', 'A
L157
C
H127.0.0.1:40505
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
SfGFzFSuxGR8QkdrJfOiL8XlemjkbuQaOcSLCmQpX33I=
T1798600080
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', '', NULL, NULL, NULL, '\x7f000001'),
	(1885968878438187013, '2026-12-30 03:08:00.923573+00', 1, 62, 500, 'first', 'http_status', 'http://127.0.0.1:40505/hook', 'A
L157
C
H127.0.0.1:40505
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
S7vEDIEESy3FBYsFao/UohKzaR2z75sjtN/+mfVNQquA=
T1798600080
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', '', NULL, NULL, NULL, '\x7f000001'),
	(1885968878438187015, '2026-12-30 03:08:00.938927+00', 1, 30, 500, 'first', 'http_status', 'http://127.0.0.1:40505/hook', 'A
L157
C
H127.0.0.1:40505
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
Sz7d3FmrqYysHb7LCMVjVRlOaVx4ia3k95/gQBI21LrM=
T1798600080
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', '', NULL, NULL, NULL, '\x7f000001'),
	(1885968878438187016, '2026-12-30 03:08:00.949974+00', 1, 43, 500, 'first', 'http_status', 'http://127.0.0.1:40505/hook', 'A
L157
C
H127.0.0.1:40505
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
SIloO3WVrvsYxzU/l9Kd/ateawfESTzIPGicUmjXMCSU=
T1798600080
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', '', NULL, NULL, NULL, '\x7f000001'),
	(1885968878438187010, '2026-12-30 03:08:01.079132+00', 1, 27, 200, 'first', 'success', 'http://127.0.0.1:52809/hook', 'A
L157
C
H127.0.0.1:52809
JeyJpYXQiOjE3OTg2MDAwODEsImp0aSI6ImQ2OWMyMDQ0LTcwZGQtNDZmYS04MzZlLTU4YTBjNzdkMjQwMSIsImJvZHlfc2hhMjU2IjoiZGFjOTk0MTcwNTM3ZTMzMjZiNmY4MTg5OWI4ZmQzNTQ1MWU5MGM3YjZjM2NlMDNmN2Q3N2NlNDJhZTM2Y2YxYyJ9._0W1PhsGdVoCdoIPNLLC3DCcW6RU5BwrjWZtHg8FPwo
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
SDSkqw5OI/uWaENaPfrC5TajOPmL8OHbYqMzwx0GJv0g=
T1798600081
', NULL, '', NULL, NULL, NULL, '\x7f000001'),
	(1885968878438187011, '2026-12-30 03:08:01.085056+00', 1, 21, 200, 'first', 'success', 'http://127.0.0.1:52809/hook', 'A
L146
C
H127.0.0.1:52809
M1798600081,v1=90af7350166d75158a42c98b6d3fa904e5596bb58e8827b0072a864ff11fdb4d
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
SViZodRjpFa6pNxSuVpd/fZFVdfED1LvFX8mUFaeFfsk=
T1798600081
', NULL, '', NULL, NULL, NULL, '\x7f000001'),
	(1885968878438187012, '2026-12-30 03:08:01.095641+00', 1, 17, 200, 'first', 'success', 'http://127.0.0.1:52809/hook', 'A
L140
C
H127.0.0.1:52809
U0.1.0
Id69c2044-70dd-46fa-836e-58a0c77d2401
Sp1Dej+Jfl8wZfDfxb2bzU4A+XtVT2I4BZdbDcOUGUq0=
T1798600081
', NULL, '', NULL, NULL, NULL, '\x7f000001'),
	(1885968880022585354, '2026-12-30 03:08:02.490328+00', 1, 9, 200, 'first', 'success', 'http://127.0.0.1:52809/hook/pix', 'A
carteiro-ordering-key:conta-1
carteiro-sequence:1
L15
C
H127.0.0.1:52809
user-agent:***
I9f6e7168-d315-4925-8136-8b3181ee8950
SqnoLwq4mE2Sgm2PnXdz36Whm41Jm9/o8pU1fixmD7Eo=
T1798600082
', NULL, '', NULL, '\x5b7b22616d6f756e74223a31317d5d', NULL, '\x7f000001'),
	(1885968880409509900, '2026-12-30 03:08:02.794934+00', 1, 6, 500, 'first', 'http_status', 'http://127.0.0.1:40505/hook', '', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', NULL, NULL, NULL, NULL, '\x7f000001'),
	(1885968880409509900, '2026-12-30 03:08:03.200831+00', 2, 9, 500, 'replay', 'http_status', 'http://127.0.0.1:40505/hook', '', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', NULL, NULL, NULL, NULL, '\x7f000001'),
	(1885968882523439123, '2026-12-30 03:08:04.841953+00', 1, 19, 200, 'first', 'success', 'http://127.0.0.1:52809/hook', 'A
L76
C
H127.0.0.1:52809
svix-id:msg_3OAxHOosmsNrDx66Abn3CEbf1lN
svix-signature:v1,K7znb0nOtEwHOUzs1Y0W90gz6Sgvonz99W/x3ZGuUeE=
svix-timestamp:1798600084
U0.1.0
Imsg_3OAxHOosmsNrDx66Abn3CEbf1lN
SK7znb0nOtEwHOUzs1Y0W90gz6Sgvonz99W/x3ZGuUeE=
T1798600084
', NULL, '', NULL, NULL, NULL, '\x7f000001');

INSERT INTO carteiro.audit OVERRIDING SYSTEM VALUE VALUES
	(1, '2026-12-30 03:08:00.684725+00', 1, 'operator_key', 'operator', NULL, 'tenant.create', '3d3ab4ad-65f2-4f4b-862a-99883e2e3d30', '{}', NULL, NULL),
	(2, '2026-12-30 03:08:00.699087+00', NULL, 'operator_key', 'operator', NULL, 'event_type.create', 'order.paid', '{}', NULL, NULL),
	(3, '2026-12-30 03:08:00.707835+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '33f38db3-6df7-4cbc-9f4e-5615c7861c1b', '{}', '{}', NULL),
	(4, '2026-12-30 03:08:00.733402+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', 'fe8fc0a2-3c37-4ea2-93e1-ddddd01c880a', '{}', '{}', NULL),
	(5, '2026-12-30 03:08:00.744251+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', 'b975a012-a7f2-426f-aff6-17cd64d72c75', '{}', '{}', NULL),
	(6, '2026-12-30 03:08:00.754043+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'p74c2009c', '{}', NULL, NULL),
	(7, '2026-12-30 03:08:00.757083+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'pc6640b8f', '{}', NULL, NULL),
	(8, '2026-12-30 03:08:00.762006+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '3374f11d-efd7-4d59-8750-48b8fb603abb', '{}', '{}', NULL),
	(9, '2026-12-30 03:08:00.771587+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '2d826f2a-b179-42c6-ae7e-179837ad9787', '{}', '{}', NULL),
	(10, '2026-12-30 03:08:00.79577+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '63df21f7-42e5-48a0-b7cb-d4156521ec19', '{}', '{}', NULL),
	(11, '2026-12-30 03:08:00.838993+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', 'baff98a2-20e1-46e2-a2ed-1bf7287eaed9', '{}', '{}', NULL),
	(12, '2026-12-30 03:08:01.308437+00', 1, 'operator_key', 'operator', NULL, 'webhook.cancel', '0d2624c0-3543-484c-ae46-d2694b6088f5', '{}', NULL, NULL),
	(13, '2026-12-30 03:08:01.374274+00', 1, 'operator_key', 'operator', NULL, 'endpoint.delete', '63df21f7-42e5-48a0-b7cb-d4156521ec19', '{}', NULL, NULL),
	(14, '2026-12-30 03:08:01.436232+00', 1, 'operator_key', 'operator', NULL, 'endpoint.update', 'baff98a2-20e1-46e2-a2ed-1bf7287eaed9', '{"fields": ["disabled"], "disabled": true}', '{"disabled": {"to": true, "from": false}}', NULL),
	(15, '2026-12-30 03:08:01.48539+00', 1, 'operator_key', 'operator', NULL, 'application.create', '4346d27f-81f7-4993-b15a-c0d7ea0135e6', '{}', NULL, NULL),
	(16, '2026-12-30 03:08:01.517612+00', 1, 'operator_key', 'operator', NULL, 'key.create', '9eb68a10-f2bc-4221-8cf5-bc38ae3f380c', '{"name": null, "role": "member"}', NULL, NULL),
	(17, '2026-12-30 03:08:01.533134+00', NULL, 'operator_key', 'operator', NULL, 'key.create', 'ebfe1daf-f991-487c-bbba-26256ba8da29', '{"name": null, "role": "publisher", "tenants": 1, "event_types": ["order.paid"]}', NULL, NULL),
	(18, '2026-12-30 03:08:01.538539+00', NULL, 'operator_key', 'operator', NULL, 'key.create', '3c9e46e5-2fbf-4424-999b-e5dc8125f1a9', '{"name": null, "role": "operator", "support": true, "expires_at": "2199-01-01T00:00:00Z"}', NULL, NULL),
	(19, '2026-12-30 03:08:01.548758+00', 1, 'operator_key', 'operator', NULL, 'dashboard_link.create', 'ana', '{"role": "member"}', NULL, NULL),
	(20, '2026-12-30 03:08:01.632502+00', NULL, 'operator_key', 'operator', NULL, 'certificate.create', 'pix', '{"sha256": "c64fdc53daa8eeef061931b6f02b8a17bf88952f5ce76cb0e6e58864b1c3be27"}', NULL, NULL),
	(21, '2026-12-30 03:08:01.693231+00', 1, 'operator_key', 'operator', NULL, 'tenant.update', '3d3ab4ad-65f2-4f4b-862a-99883e2e3d30', '{"fields": ["certificate", "certificate_urls", "retention", "notice_emails", "language"]}', '{"language": {"to": "pt-BR", "from": "en"}, "retention": {"to": "99y", "from": null}, "certificate": {"to": "pix", "from": null}, "notice_emails": {"to": "***", "from": "***"}, "certificate_urls": {"to": ["https://bank.example/"], "from": null}}', NULL),
	(22, '2026-12-30 03:08:01.917364+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', 'baf21517-80ad-4763-b28b-8a9539c70667', '{}', '{}', NULL),
	(23, '2026-12-30 03:08:02.136576+00', 2, 'operator_key', 'operator', NULL, 'tenant.create', '8897413f-64a2-4b78-bba2-d6b3c4938fce', '{}', NULL, NULL),
	(24, '2026-12-30 03:08:02.176509+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'pd8a9e7fd', '{}', NULL, NULL),
	(25, '2026-12-30 03:08:02.245318+00', 2, 'operator_key', 'operator', NULL, 'endpoint.create', '916b9cf0-13c5-4e0d-8ed1-fc02c42feab8', '{}', '{}', NULL),
	(26, '2026-12-30 03:08:02.624192+00', 3, 'operator_key', 'operator', NULL, 'tenant.create', '56ed89f9-a579-48fe-a355-f39051eb3adf', '{}', NULL, NULL),
	(27, '2026-12-30 03:08:02.668277+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'p5793be28', '{}', NULL, NULL),
	(28, '2026-12-30 03:08:02.729267+00', 3, 'operator_key', 'operator', NULL, 'endpoint.create', '1bef42b9-c4c8-4919-9417-0b9ad06c1b93', '{}', '{}', NULL),
	(29, '2026-12-30 03:08:03.071126+00', 3, 'operator_key', 'operator', NULL, 'webhook.replay', NULL, '{"status": ["failed", "pending_shipment"], "job_key": "826a1a34-63c4-4ea9-9164-00a2917231b1", "matched": 1}', NULL, NULL),
	(30, '2026-12-30 03:08:03.314866+00', 3, 'operator_key', 'operator', NULL, 'endpoint.backfill', '1bef42b9-c4c8-4919-9417-0b9ad06c1b93', '{"job_key": "6b756f9c-1edc-4c6c-947a-c739e0932b9a", "created_after": "2020-01-01T00:00:00Z"}', NULL, NULL),
	(31, '2026-12-30 03:08:03.593828+00', 3, 'operator_key', 'operator', NULL, 'event.redact', NULL, '{"item_id": "***", "job_key": "d6f1a888-7335-4d93-bd79-d1fbe2d4bb32"}', NULL, NULL),
	(32, '2026-12-30 03:08:04.334527+00', 3, 'operator_key', 'operator', NULL, 'pause.create', '0fc0bcfe-f892-42d9-9cb2-a62e922a1276', '{"reason": null, "event_type": null}', NULL, NULL),
	(33, '2026-12-30 03:08:04.457043+00', 3, 'operator_key', 'operator', NULL, 'event.withdraw', NULL, '{"item_id": "***", "job_key": "c9cb1a7e-029f-4343-a518-321fc452a22b"}', NULL, NULL),
	(34, '2026-12-30 03:08:04.761227+00', 4, 'operator_key', 'operator', NULL, 'tenant.create', 'b78f3548-6250-4d5f-961d-13214c197925', '{}', NULL, NULL),
	(35, '2026-12-30 03:08:04.778961+00', 4, 'operator_key', 'operator', NULL, 'endpoint.create', 'bd954575-85f9-4030-af4b-733e9f6b1b9e', '{}', '{}', NULL),
	(36, '2026-12-30 03:08:04.911442+00', 5, 'operator_key', 'operator', NULL, 'tenant.create', '86cc19e6-51f1-4c7c-bb37-61433367f7d6', '{}', NULL, NULL),
	(37, '2026-12-30 03:08:04.921775+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'p0dca0e57', '{}', NULL, NULL),
	(38, '2026-12-30 03:08:04.93428+00', 5, 'operator_key', 'operator', NULL, 'endpoint.create', 'f2369ce7-8c31-4867-8315-3c4d943c2609', '{}', '{}', NULL),
	(39, '2026-12-30 03:08:05.075565+00', 5, 'operator_key', 'operator', NULL, 'tenant.update', '86cc19e6-51f1-4c7c-bb37-61433367f7d6', '{"fields": ["retention"]}', '{"retention": {"to": "1s", "from": null}}', NULL),
	(40, '2026-12-30 03:08:06.620004+00', 5, 'operator_key', 'operator', NULL, 'tenant.update', '86cc19e6-51f1-4c7c-bb37-61433367f7d6', '{"fields": ["retention"]}', '{"retention": {"to": null, "from": "1s"}}', NULL);

INSERT INTO carteiro.certificates OVERRIDING SYSTEM VALUE VALUES
	(1, 'pix', '\x01d3ece50d4acf560c28bf9bb8ca9d855207b0efed39c0a6de0eababe45ffe56b312021a8b798da697fab1cdb16f3000403e044127fa8f8d01508b5de134b8f0a5a14b135b435d4c4f1c2e8dd235d6232324d03e3568f9caad18102df304c43d5eb83520996567b914fb4d1573a3059af20a472a51ee5ec86bf46ad57135d4d0fc1356a1e1fedf43e4982cc7a3968a52ab8149641aa4e2c4216bf98df3eb8f09b26f50d4ef86ee23123175dc3608a56b989ffacb8f6198bb4400d21c1fdd294e0204c712e1c82f034ceeb9af4abc65df4cec53d7ff8cbc68933816be546d70f093a44077c3328a94b23afd7a71d6e3c4f2471cd14df64a11a00d5a41437ad7f5969fe3860fa2941501a8c12f2d5fa01654e3d845aafa2ebb8ad8a467471b55339d41eaf8e7ef1189cdee795c9b8ef416b0216b1ccc7524b0eccf2ec6e634df159e8ca65fc9a88d09d8389ea2845c1fd3a264ce6136b2e4420ec33a8376635a23c2a5af28d4760c2c0bda86d19a616d6ff5e0550f543978a68915901bda9cead42d4cf97e6564c377d0b10ed8313b72d6ed01a12649ac2141a187628d20701cf2b7051df2066623fc6ca2f6d3fe4cba90be3a688509ff4641b58bbcc1d6ab476425a40107c2dcfd6420ae96b14e891f547b7f739d216a08d4f300d692e132c499fa2782d8d682395163fc8151f85f8d26ff1fd8cf850d2fed7f320744efc29398a9eb01d58b7b6fdd45c48fa47dd056996a65d692e81d09942ed6b37a88e16c324465c9468ef3fd288aadbab4d7d24ca16a44670274fabff80f66fa4b315e6025815100feca2d3df519a741bba7ece289ec4d0689f09e58f4caa61a20fb431cf39a3befe35ce8cb1c3eed6f91da818ccee19102bbe1530d0701483ab586e7593ddf0dfc83cde3409cab0f76593e64b790de750fe8110bc528f4f95265a2c3f0c28a9a70335c95d8681e5c956b703d0d5e1ed302ab96e8b6e9877517ad9d6b286eba795c38ce65f241b3b9d4a3c679c0ac5fefda371dcb888fef2ad25c549808ba3018dbf7c2eaa1b8c395a5bc32ce9747f4f1bc4597a6fe808e8ff67717095ddd1604d2dbe3179546f5b0106039b49e06d8610d679d16ad1ea4a54b055def9ba24e5cece7055e1561bdb5c70dbe9ef50e18be81c154e33cd9abfb8f1fe3b8c9ce5eb98a278907ae164f286885b759028ad87c4f37ce0fde8943582a48957912976ceb2dc895c8524c1cc8984867dd1d2a67df2319d9c22d4b0b96ad98c921a1a088abe3b26cd3b3462faae54c536efd2655df6daa2e66a16468ab28355d4620d8dafdbbdc25dea219431c34211954a3be89b482ce7757c15125825d63382a11307c3197828b2be4f49a23f9152d53ca390ee9a8389974a0ae2374cfe5f1bda84031118ab0b005f7c87838fe2c120716a1ebf370c12f08', 'CN=rcgen self signed cert', '4096-01-01 00:00:00+00', 'c64fdc53daa8eeef061931b6f02b8a17bf88952f5ce76cb0e6e58864b1c3be27', '2026-12-30 03:08:01.632502+00', '2026-12-30 03:08:01.632502+00');

INSERT INTO carteiro.dashboard_links VALUES
	('\x568a1409ac5d81e0191c48b76663c7e37e21539a6df3a8e1ccbe0cbcd602ac1d', '\xd05766b69854f9b56537092f3725dbcee3a642f770af8ca36f19b92894b1ea5d', 1, 'member', 'ana', '2026-12-30 03:23:01+00');

INSERT INTO carteiro.endpoint_tallies VALUES
	(1, 1, '00:05:00', '2026-12-30 03:05:00+00', 1, 0, 1, 27),
	(1, 2, '00:05:00', '2026-12-30 03:05:00+00', 1, 0, 1, 21),
	(1, 3, '00:05:00', '2026-12-30 03:05:00+00', 1, 0, 1, 17),
	(1, 4, '00:05:00', '2026-12-30 03:05:00+00', 0, 1, 1, 62),
	(1, 5, '00:05:00', '2026-12-30 03:05:00+00', 0, 1, 1, 34),
	(1, 6, '00:05:00', '2026-12-30 03:05:00+00', 0, 1, 1, 30),
	(1, 7, '00:05:00', '2026-12-30 03:05:00+00', 0, 1, 1, 43),
	(2, 9, '00:05:00', '2026-12-30 03:05:00+00', 1, 0, 1, 9),
	(3, 10, '00:05:00', '2026-12-30 03:05:00+00', 0, 2, 2, 15),
	(4, 11, '00:05:00', '2026-12-30 03:05:00+00', 1, 0, 1, 19),
	(5, 12, '00:05:00', '2026-12-30 03:05:00+00', 1, 1, 2, 8);

INSERT INTO carteiro.endpoints OVERRIDING SYSTEM VALUE VALUES
	(1, '33f38db3-6df7-4cbc-9f4e-5615c7861c1b', 1, NULL, 'http://127.0.0.1:52809/hook', NULL, '{all}', 'qitech', '\x01d3ece50d5f785f5538d2fbe76779b17ef97967e7c25e13d3c88ad69591f37c8fdde522ab986d27b1da43b0cc2750513c9daed658b722213ff91ae3b5cc75ebb1de2d05cb02c158fb3d54f976f0bb90a802ff2bc8d88de3572de28fd3eb5c73490896bcb4ed4141a9ed830c8dce4f268e97e07d83964c1e338274254762ad4920d330c2a2', NULL, NULL, '{}', 5, 50, NULL, false, false, NULL, NULL, '2026-12-30 03:08:00.707835+00', '2026-12-30 03:08:00.707835+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(2, 'fe8fc0a2-3c37-4ea2-93e1-ddddd01c880a', 1, NULL, 'http://127.0.0.1:52809/hook', NULL, '{all}', 'malvo', '\x01d3ece50d3a76d41595e4da951541e2a523b08ffed5f3275ea078f1ac3e7b1ed013ddfa6ab00907d1357422de987bcbf6991ce18e3b88d59e52d82aa3fe1e00f80392eea299b1a5c4d516bc4767f0b1daf04615289828e4e04e752d9edfa0794f384e8f0b187f61281b3956e9984123aa84c77bcfdc163a7e800f91c733b7ffd5020db87e', NULL, NULL, '{}', 5, 50, NULL, false, false, NULL, NULL, '2026-12-30 03:08:00.733402+00', '2026-12-30 03:08:00.733402+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(3, 'b975a012-a7f2-426f-aff6-17cd64d72c75', 1, NULL, 'http://127.0.0.1:52809/hook', NULL, '{all}', 'standard', '\x01d3ece50dcc5d7b592be727d8ff1f623bf3ab49bd1b72b9c7a0b42ccf1c56abeaff77a98b4d848afd796e9c40d79a798e0d3fd9f4d3878b0315f2beb693029d8f07c97629aa78d056600d955e89b5002e5d9f3ea82919ec409ec0a040c58fdaccb45f4cdca7c4de8d1cc769ed0095dbdae13d5e47b3587ceedd453e0dca73824075286181', NULL, NULL, '{}', 5, 50, NULL, false, false, NULL, NULL, '2026-12-30 03:08:00.744251+00', '2026-12-30 03:08:00.744251+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(5, '2d826f2a-b179-42c6-ae7e-179837ad9787', 1, NULL, 'http://127.0.0.1:40505/hook', 'ç', '{all}', 'pc6640b8f', '\x01d3ece50d60628017f0d73c4b18246af0041d1f5af72170124d1f9d5a4afd7643cfde394317f78beef458bcea2d4b2f79fb653808d63ca53c8a298ac4e22757a01eb96c71007f3697531b94f54086135fce1874ea35db29e641647233db46c73adab5b1e408412c0ce3ff7313af6801cde598558dc96cbda3652ea459c65066f9629080eae7602d90467d9b27', NULL, NULL, '{}', NULL, NULL, '2026-12-30 03:08:00.958644+00', false, false, NULL, NULL, '2026-12-30 03:08:00.771587+00', '2026-12-30 03:08:00.771587+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(4, '3374f11d-efd7-4d59-8750-48b8fb603abb', 1, NULL, 'http://127.0.0.1:40505/hook', 'ç', '{all}', 'p74c2009c', '\x01d3ece50d387289b7d473b8f479d870482746794edaa6c3baa9e5b31c0a9f3061b743fee542a1f5409ff1faca37d4f31fb6822e6164d614b6f6f357034360da940ef623ed9da376218b5cf8b703323a98491c6c2ea0274870930e87b10f4becfdb1fab1c729650db01abb46262f8a400fc041cc84ade46157be04dd7d882996241d5ebbb47e78f089b6bd3918', NULL, NULL, '{}', NULL, NULL, '2026-12-30 03:08:00.985573+00', false, false, NULL, NULL, '2026-12-30 03:08:00.762006+00', '2026-12-30 03:08:00.762006+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(6, '63df21f7-42e5-48a0-b7cb-d4156521ec19', 1, NULL, 'http://127.0.0.1:40505/hook', 'ç', '{all}', 'pc6640b8f', NULL, NULL, NULL, '{}', NULL, NULL, NULL, false, false, NULL, '2026-12-30 03:08:01.374274+00', '2026-12-30 03:08:00.79577+00', '2026-12-30 03:08:00.79577+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(7, 'baff98a2-20e1-46e2-a2ed-1bf7287eaed9', 1, NULL, 'http://127.0.0.1:40505/hook', 'ç', '{all}', 'pc6640b8f', '\x01d3ece50dbd6b5e275a8c81e9f0a1a245fae77d1d3004a1eddf6ddc3a27cad0791d1c65cf216ae27b9f4e93a84a917cf3ae53bed498e0d011ff312496e5433d9587e420254ca983353bb6912b21a381830c0737de2ca483b32b3e595243321660683a0f865c52e4720c47a0f8f3e286edc902e22e38ac56277d38a8ab8b80b61e5b8be54a89c3b0490be332b1', NULL, NULL, '{}', NULL, NULL, '2026-12-30 03:08:00.992974+00', false, false, '2026-12-30 03:08:01.436232+00', NULL, '2026-12-30 03:08:00.838993+00', '2026-12-30 03:08:01.436232+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(8, 'baf21517-80ad-4763-b28b-8a9539c70667', 1, NULL, 'http://127.0.0.1:52809/hook', NULL, '{never.published}', 'qitech', '\x01d3ece50d0a4b633d1bee99472e89b15090deb6ae2aaef1ec2929420034741c2d0884b0c333f3d670d802ed8b3633ae1a3e5fe815a8e9a6e3cc6fd8f1534a441f48073fa8cc672a601c85e27931da84f4f733a6d350682e075b081b319e38df2a09c5dbf236da4613f0bfe6fed5e2df5799c9130822d622e3c6b3538d85d8f76bcf6d511b8cd43b42d6133ba2', NULL, '\x01d3ece50d77fa14a68120e9a067b675f38a923e5a983b945d4bae3e403910b084908820467538d4352d9aebedc91f538458d1c4cbc237cbcc45ec65e61035d28d641d0ccd65a54501a24e685a9ac633bcc93de66a3a4a1fa433a87cb24c5ac420e667d148d7d1de0851ed250f6f3deee3553ee48d48830062ad6c949ba3c55ab4a538a544035902920b53c0ba47a85754edd1322ccbcf0c904be68e414160d2ae68d441466fab3c269350ed7acc2a425fe6da756c4eabde7c63044db8b9eef9111f1aacfe8c17c08d748947ba696b01f8bed428dfbc046b662273733e73411453423fd189fdd4f3f05be39ef74a33af5f8dc7d65a0969143171e38d0fa76d0f9e2d8c89d94ab74ad5cc0688f1479402da891076b45b767a59c1ccbc4f44a1ef0fd3923d22ff6b8b4f869da831454b983b017656c54bd4123bfbc0e9e01adc87b2ce272e0f67599502fbf774c6af15ae20bd66ada704b8dfb7b9a86f84634de4b8d5597c197dd23ff8f2b4d3e195d5ffb3cc116076c4581074df75e65694cb8bc5b514062b31445b6287c4484330d595d96854d210bc98606be00ca1baae651772254a350170785e2400f293d8a70a7c566cf4a4a6a02616b871fbafffd8b01a47a3d065f58565e7ca8dc37c7c6ce71fb42545362df321b6f8be73cdbe61bcf849faa54672ee7f23168572bb01f57ae8830805044d057987fceab80fd5ceb3fcd5bca3b2b566a9f6b6f3e823443a260122f62501f0ed28c8bcffb9f37971940804616ccd496e8a148adf5d09cb175e215ecd190d93c935df3fb7c68093be7be8d29acd421c7183de874773868f644e1e4cfc0c65ecea54ac39cc3a9fe3513a502253274be67bba6f643927cc10d530297f4f03303e9fe0bac956ee8b08e5dd5cd82b32857b22868974798ade77267c2906499e45efd6d1cc9c2e41d74acbd8bdb08c2376106ea7cfe17e2959aadecf9f035722d40b42bace59c6e82680e8e9203554d9b188887ef608db935b873550dcaea1bd5f2cca1ead13065ee928d34be3311567c745e152f0f99cad96fe6ebe6fc91f2edbd5a1380bd89e7c8aad2a105aed2fc1ae061766b53ea05f0fdb131f2381b14f1ed26d061b99f0b8aeedbe2a2938f0dcafca90c876f38ff9d4d0bf440f60547441716aaa6116c1eda4bf247bd32befbdf9eff9ae10f8cd1756791269b5d5a6a775fed60befdd17e75c7b265d371ca29482c47712acfc3b2459b9ca10395df4b3f7b8b11bbabd74c068102d29593fa9ce28d249d223571b66a45b4f8cc43c172065c8b96c037dec230d3f121633660a44480f89d45e8cb28b44cc6e49b5527abdf15cd7ac503fe75fe8480c5f91b43add431472c924bf6ec220846b100c11db8d5b7b32452963989fd54c5e7e5b01f7e287348f7b77e8b95aa61ffd822ca12b9350827ae6e2cb79be031dac8d478092e6f1be5cc7ce5fbd484b707e4ce3dffa3b5f04d48e6b463f4e9f885d22f73121940b4276e15bbeda3b1dd144c59384920cc82d5a8d10345b701f74e6b33abfdcde86f2c5f1268cf96f71aa8a34939722ce9e66a2bda4834ee3bb7c03a45405f257a714b2ba4abcd3eb833d0720509e59a6c09741ddce4ce4fb19348a87c61752652f5d71c9c30cecfdd2b2899f87f3ea32770832f5537ae9b2cdfda497a9ca2bb3a498033ca9b299383eb373450c2d5230aca012e65b528dec70ce269bccd51bba708bb54a4f4d0abf40c730f5a841bcda7ef350e9907da3541a1a48', '{}', NULL, NULL, NULL, false, false, NULL, NULL, '2026-12-30 03:08:01.917364+00', '2026-12-30 03:08:01.917364+00', '{}', NULL, NULL, true, true, true, '-----BEGIN CERTIFICATE-----
MIIBqjCCAS+gAwIBAgIUIP7NczHa4h9QRdr2akRTDP4RbYwwCgYIKoZIzj0EAwMw
GzEZMBcGA1UEAwwQVGVzdCBDQSBkZDUwOTVjMDAgFw03NTAxMDEwMDAwMDBaGA80
MDk2MDEwMTAwMDAwMFowGzEZMBcGA1UEAwwQVGVzdCBDQSBkZDUwOTVjMDB2MBAG
ByqGSM49AgEGBSuBBAAiA2IABLEbAjGOY3DhZRBg6Il0anff3D9vLYh8Fkz8baII
+Gb/m/+Oo/LhFiuzIltQihc33PXRqLd1tmQykMhjdPC4TCmHeSrIF1+CIZY/2njy
P/wS82ToppfbiD931eFtYw9E0aMyMDAwHQYDVR0OBBYEFPpuFDtu42qh2oqN4n6D
OK+lwTlBMA8GA1UdEwEB/wQFMAMBAf8wCgYIKoZIzj0EAwMDaQAwZgIxAJJf/cI8
JDwm7XMlHxhdvLCEMOzGhaBDRi/Lk1ISWskroCG65p6G/tRQ/NhTM0Sm5wIxAJQ9
IT1SNSqYTq01wSho/kbBL/qyMXK8iq4sBLROBTO6X5QuBphnuZ88kkpX8O60wA==
-----END CERTIFICATE-----
', '\x01d3ece50d2a6486b6dcd722c05ab032a9c4e34ce3b6923ff66ca212716ef938934e6d46bc76a2f3ea5457a09c6f774066adb54b497dd649b0bfd1339918a1d354377559b0cfff13b3c2eda7afa546a708354f279dbbd4214cb349982bf8c01d03d7d0bb93308f4274aef10aa9a10546d39b31dac7a5793778db9643bb8eca251fe0409abb71b5fb1c31f80766d12ce98ba60fce43fb7bb01e22ce7f0e0a80d4d1bc0b8f18', true, 3600, false, NULL),
	(9, '916b9cf0-13c5-4e0d-8ed1-fc02c42feab8', 2, NULL, 'http://127.0.0.1:52809/hook', NULL, '{all}', 'pd8a9e7fd', '\x01d3ece50d97028c40cfadc1e935a7fad11e7a1136c2f871987f0c5d7621e34d4f257d9b43105f09828f5492031d221f90b5f5aa5c39c7252293482b7bbfeff3bf80910756c9115001194ea541c1d3bee5a37455d4055200608cdf1e06021c2ac28d5a7028e872cdbdce8d8fe119e104a16c64ec0b080d03fb29575897be30210305daec5fad25b9032429a639', '\x01d3ece50d107f01c5a0e94497db7ad2846b91c0e49116cabfb52ca847c5a236899a96ca583ffe959e65422942d9d6d943fe91d3888f82ad30a4e1e070a5de09710f610250e2d8f21ab3294b915424f5c33984', NULL, '{User-Agent}', NULL, NULL, NULL, false, false, NULL, NULL, '2026-12-30 03:08:02.245318+00', '2026-12-30 03:08:02.245318+00', '{sp}', '{"amount":{"$gte":10.5}}', '{"body":"{{ event_data }}","path":"/pix"}', false, false, false, NULL, NULL, false, NULL, true, NULL),
	(10, '1bef42b9-c4c8-4919-9417-0b9ad06c1b93', 3, NULL, 'http://127.0.0.1:40505/hook', NULL, '{all}', 'p5793be28', '\x01d3ece50df46fd7801da6b46469ca07b1dad94b186471729c654baa155a4eeec9d974d02280fd118b3bc69e9282174b2043cdea9ac5fd140c91dae657731ab21f3dcc4a576377ca5b701dbccec886da59710563458e29683d28ef9d5b7b9572e55d73340fbe42dc638c078e7404b407360977b191997c24c01413335e2d12e241576ef0cdf1fef88292d6cd22', NULL, NULL, '{}', NULL, NULL, '2026-12-30 03:08:02.800934+00', false, false, NULL, NULL, '2026-12-30 03:08:02.729267+00', '2026-12-30 03:08:02.729267+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, NULL),
	(11, 'bd954575-85f9-4030-af4b-733e9f6b1b9e', 4, NULL, 'http://127.0.0.1:52809/hook', NULL, '{all}', 'svix', '\x01d3ece50dcefc15076c31c1f59646080fb9677e09938ff0d5fc437ba8d1712ebb6ff5900e79d11f2b6fb8021c7c33cdba14a2a701e482c19dc8aea3467bedd7a4fa60496239579ff9b5f0048cc12c5988d9cd7714c4b0237dae782833ec76e9365b72a55303ff8a277489e6a64cc12663ab185024048497ad55d0776bb3a67662574b94958e56c7a3fb6521446f712aa8cb245247062f9dc1982cba', NULL, NULL, '{}', NULL, NULL, NULL, false, false, NULL, NULL, '2026-12-30 03:08:04.778961+00', '2026-12-30 03:08:04.778961+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, false, '{"uid": "main", "second": 398600084, "version": null, "metadata": null}'),
	(12, 'f2369ce7-8c31-4867-8315-3c4d943c2609', 5, NULL, 'http://127.0.0.1:43365/hook', NULL, '{all}', 'p0dca0e57', '\x01d3ece50d9d9ad6b650f8c788301b007cd7bf6d99d36e7817c5dee3c9771f37fea5eb1c49a2ad8587af6d7b36d578a3555bffb5381604a1c57b1835c25019db56e04c9a3b3bd0ec00f1d64f3f807d95e9e66cff9bb40f6fb5478af78eb1eac128c1e4290f5bf2c34df45ef91efd53faa5f1d1a19f83aaf4ce81913b7006e69a8b8cd2ac4014ce267f27585d66', NULL, NULL, '{}', NULL, NULL, '2026-12-30 03:08:05.027761+00', false, false, NULL, NULL, '2026-12-30 03:08:04.93428+00', '2026-12-30 03:08:04.93428+00', '{}', NULL, NULL, false, false, false, NULL, NULL, false, NULL, true, NULL);

INSERT INTO carteiro.event_types OVERRIDING SYSTEM VALUE VALUES
	(1, 'order.paid', 'Pago.', '{"order":1}', NULL, '2026-12-30 03:08:00.699087+00', NULL);

INSERT INTO carteiro.events VALUES
	(1885968878438187009, '2026-12-30 03:08:00.908+00', '2026-12-30 03:08:00+00', 'd69c2044-70dd-46fa-836e-58a0c77d2401', 1, NULL, 'order.paid', '1', NULL, '\x7b227a223a312e35302c226e6f6d65223a22436f6e636569c3a7c3a36f222c226e756c223a225c7530303030222c22626967223a31323334353637383930313233343536373839303132337d', NULL, NULL, NULL, NULL, NULL),
	(1885968880022585353, '2026-12-30 03:08:02.419+00', '2026-12-30 03:08:02+00', '9f6e7168-d315-4925-8136-8b3181ee8950', 2, NULL, 'order.paid', NULL, NULL, '\x5b7b22616d6f756e74223a31317d5d', '{sp}', NULL, 'conta-1', NULL, NULL),
	(1885968880409509899, '2026-12-30 03:08:02.788+00', '2026-12-30 03:08:02+00', '34ef8a19-2e53-4637-91c1-11774ae4fb17', 3, NULL, 'order.paid', NULL, NULL, '\x7b7d', NULL, true, NULL, '2026-12-30 03:08:03.73299+00', NULL),
	(1885968882116591632, '2026-12-30 03:08:04.416+00', '2026-12-30 03:08:04+00', 'cb57da8a-44e7-47ef-9f27-6399284ce4d8', 3, NULL, 'order.paid', 'held', NULL, '\x7b226f72646572223a317d', NULL, NULL, NULL, NULL, NULL),
	(1885968882090377230, '2026-12-30 03:08:04.391+00', '2026-12-30 03:08:04+00', '31b47c5f-e986-4247-956f-3651a8e28da3', 3, NULL, 'order.paid', 'withdrawn', NULL, '\x7b226f72646572223a317d', NULL, true, NULL, NULL, NULL),
	(1885968882523439122, '2026-12-30 03:08:04.804+00', '2026-12-30 03:08:04.794+00', 'a21b92ce-2881-5043-b4a0-bcea847fec60', 4, NULL, 'order.paid', NULL, NULL, '\x7b227a223a312e35302c226e6f6d65223a22436f6e636569c3a7c3a36f222c226e756c223a225c7530303030222c22626967223a31323334353637383930313233343536373839303132337d', NULL, NULL, NULL, NULL, '304e38e4-9633-4de7-aa5a-7d4eb070cff5 pedido-1');

INSERT INTO carteiro.features VALUES
	('archive_url', 10, 'SELECT FROM carteiro.archive', true),
	('embed', 11, 'SELECT WHERE false', true),
	('certificate', 7, 'SELECT FROM carteiro.tenants WHERE certificate IS NOT NULL', true),
	('notice_emails', 8, 'SELECT FROM carteiro.tenants WHERE notice_emails <> ''{}'' AND NOT erasing', true),
	('retention', 10, 'SELECT FROM carteiro.tenants WHERE retention IS NOT NULL', true),
	('legacy_tls', 7, 'SELECT FROM carteiro.endpoints WHERE legacy_tls AND deleted_at IS NULL', true),
	('http2', 7, 'SELECT FROM carteiro.endpoints WHERE http2 AND deleted_at IS NULL', true),
	('title_case_headers', 7, 'SELECT FROM carteiro.endpoints WHERE title_case_headers AND deleted_at IS NULL', true),
	('ca_pem', 7, 'SELECT FROM carteiro.endpoints WHERE ca_pem IS NOT NULL', true),
	('oauth2', 7, 'SELECT FROM carteiro.endpoints WHERE oauth2 IS NOT NULL', true),
	('catch_up_seconds', 8, 'SELECT FROM carteiro.endpoints WHERE catch_up_seconds > 0 AND deleted_at IS NULL', true),
	('new kinds of client_certificate', 7, 'SELECT FROM carteiro.endpoints WHERE needs_openssl AND deleted_at IS NULL', true),
	('private', 10, 'SELECT FROM carteiro.profiles WHERE private', true),
	('ordered', 9, 'SELECT FROM carteiro.endpoints WHERE ordered AND deleted_at IS NULL
     UNION ALL SELECT FROM (SELECT series FROM carteiro.queue WHERE series IS NOT NULL ORDER BY series LIMIT 1) first', true),
	('channels', 6, 'SELECT FROM carteiro.endpoints WHERE channels <> ''{}'' AND deleted_at IS NULL', true),
	('filter', 6, 'SELECT FROM carteiro.endpoints WHERE filter IS NOT NULL AND deleted_at IS NULL', true),
	('template', 6, 'SELECT FROM carteiro.endpoints WHERE template IS NOT NULL AND deleted_at IS NULL', true),
	('a custom Content-Type or User-Agent', 6, 'SELECT FROM carteiro.endpoints WHERE carteiro.replaces_own_header(header_names) AND deleted_at IS NULL', true),
	('event_data as an array', 6, 'SELECT FROM (SELECT id FROM carteiro.events WHERE substring(data FOR 1) = ''['' ORDER BY id LIMIT 1) oldest', true),
	('a withdrawn event', 8, 'SELECT FROM (SELECT id FROM carteiro.events WHERE withdrawn ORDER BY id LIMIT 1) oldest
      UNION ALL SELECT FROM carteiro.jobs WHERE state = ''running'' AND kind = ''cancellation'' AND task LIKE ''{"Withdrawal"%''', true),
	('redactions', 10, 'SELECT FROM carteiro.redacted_events UNION ALL SELECT FROM carteiro.jobs WHERE state = ''running'' AND kind = ''redaction''', true),
	('a pause', 8, 'SELECT FROM carteiro.pauses', true),
	('the svix profile', 12, 'SELECT FROM carteiro.endpoints WHERE profile = (SELECT carteiro.svix_profile()) AND deleted_at IS NULL', true);

INSERT INTO carteiro.job_parts VALUES
	(1, 1885968880409509900, '{1885968880409509900}', 0, 1, 0, '2026-12-30 03:08:04.688863+00');

INSERT INTO carteiro.jobs OVERRIDING SYSTEM VALUE VALUES
	(1, '826a1a34-63c4-4ea9-9164-00a2917231b1', 3, 'replay', 'done', false, NULL, NULL, 1885968880409509901, 1885968880409509901, 1885968880409509900, 1, 1, '{}', '2026-12-30 03:08:08.135035+00', '2026-12-30 03:08:03.071126+00', false),
	(3, 'd6f1a888-7335-4d93-bd79-d1fbe2d4bb32', 3, 'redaction', 'done', true, NULL, NULL, 1885968880409509901, 1885968880409509900, 1885968880409509900, 1, 1, '{}', '2026-12-30 03:08:09.247832+00', '2026-12-30 03:08:03.593828+00', true),
	(2, '6b756f9c-1edc-4c6c-947a-c739e0932b9a', 3, 'backfill', 'done', false, NULL, NULL, 1885968880409509901, 1885968880409509900, 1885968880409509900, 0, 0, '{}', '2026-12-30 03:08:08.500195+00', '2026-12-30 03:08:03.314866+00', false),
	(4, 'c9cb1a7e-029f-4343-a518-321fc452a22b', 3, 'cancellation', 'done', true, NULL, NULL, 1885968882116591634, 1885968882116591633, 1885968882116591633, 1, 1, '{}', '2026-12-30 03:08:09.681584+00', '2026-12-30 03:08:04.457043+00', false);

INSERT INTO carteiro.keys OVERRIDING SYSTEM VALUE VALUES
	(1, '9eb68a10-f2bc-4221-8cf5-bc38ae3f380c', '\x96a61e4c385d9666cf803ddcce30157d8b529aa2f1704f0c4d22b8ccfb1f038b', 'member', 1, NULL, '2026-12-30 03:08:01.517612+00', NULL, false, NULL, NULL, NULL),
	(2, 'ebfe1daf-f991-487c-bbba-26256ba8da29', '\x01bf06471d52c0238272963cd0974a17e161665fc64fec510363970822f3975cfd', 'publisher', NULL, NULL, '2026-12-30 03:08:01.533134+00', NULL, false, '{1}', '{order.paid}', NULL),
	(3, '3c9e46e5-2fbf-4424-999b-e5dc8125f1a9', '\x01cf17c634528620310614dc202ae52b5d1321f7f146441458c9f79e94acc3f372', 'operator', NULL, NULL, '2026-12-30 03:08:01.538539+00', '2199-01-01 00:00:00+00', true, NULL, NULL, NULL);

INSERT INTO carteiro.migrations VALUES
	(1, 'delivery', '2026-12-30T03:08:00Z', '1532037550305732352'),
	(2, 'access', '2026-12-30T03:08:00Z', '6870591834391251218'),
	(3, 'dashboard', '2026-12-30T03:08:00Z', '11394036831931133329'),
	(4, 'mixed_fleets', '2026-12-30T03:08:00Z', '5692199961092887035'),
	(5, 'tenant_versions', '2026-12-30T03:08:00Z', '2470943056761847515'),
	(6, 'shaping', '2026-12-30T03:08:00Z', '14585715041075257534'),
	(7, 'reaching', '2026-12-30T03:08:00Z', '4796849862583023399'),
	(8, 'incidents', '2026-12-30T03:08:00Z', '2429255316432929645'),
	(9, 'order_and_feed', '2026-12-30T03:08:00Z', '11563651603839992864'),
	(10, 'privacy', '2026-12-30T03:08:00Z', '13606606253744467067'),
	(11, 'endpoint_tallies', '2026-12-30T03:08:00Z', '9885124928801683148'),
	(12, 'svix', '2026-12-30T03:08:00Z', '3920615629079313516');

INSERT INTO carteiro.paces VALUES
	(1, '2026-12-30 03:08:01.064613+00'),
	(2, '2026-12-30 03:08:01.064657+00'),
	(3, '2026-12-30 03:08:01.064663+00');

INSERT INTO carteiro.pauses OVERRIDING SYSTEM VALUE VALUES
	(1, '0fc0bcfe-f892-42d9-9cb2-a62e922a1276', 3, NULL, 'Migração', '2026-12-30 03:08:04.334527+00');

INSERT INTO carteiro.profiles VALUES
	('qitech', '{"envelope": "nested", "signature": "jwt", "gaps_seconds": [60, 300, 900, 3600, 10800, 21600, 43200], "timeout_seconds": 10}', '2026-12-30 03:08:00.098109+00', false),
	('malvo', '{"envelope": "flat", "overrides": {"item/login_succeeded": {"gaps_seconds": [0, 0], "expires_after_seconds": 300}}, "signature": "malvo", "gaps_seconds": [0, 0, 3600, 0, 0, 7200, 0, 0], "timeout_seconds": 5}', '2026-12-30 03:08:00.098109+00', false),
	('standard', '{"jitter": 0.1, "envelope": "standard", "signature": "none", "gaps_seconds": [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400], "disable_on_gone": true, "timeout_seconds": 15, "honor_retry_after": true}', '2026-12-30 03:08:00.098109+00', false),
	('svix', '{"svix": true, "jitter": 0.1, "envelope": "raw", "signature": "none", "gaps_seconds": [5, 300, 1800, 7200, 18000, 36000, 36000], "timeout_seconds": 30, "disable_after_seconds": 432000}', '2026-12-30 03:08:00.509525+00', false),
	('p74c2009c', '{"hmac": null, "jitter": 0.0, "envelope": "nested", "overrides": {}, "signature": "none", "gaps_seconds": [], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 03:08:00.754043+00', false),
	('pc6640b8f', '{"hmac": null, "jitter": 0.0, "envelope": "nested", "overrides": {}, "signature": "none", "gaps_seconds": [3600], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 03:08:00.757083+00', false),
	('pd8a9e7fd', '{"hmac": null, "jitter": 0.0, "envelope": "nested", "overrides": {}, "signature": "none", "gaps_seconds": [], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 03:08:02.176509+00', true),
	('p5793be28', '{"hmac": null, "jitter": 0.0, "envelope": "nested", "overrides": {}, "signature": "none", "gaps_seconds": [], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 03:08:02.668277+00', false),
	('p0dca0e57', '{"hmac": null, "jitter": 0.0, "envelope": "standard", "overrides": {}, "signature": "none", "gaps_seconds": [], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 03:08:04.921775+00', false);

INSERT INTO carteiro.pruned VALUES
	(5, 1885968882750980118, 1);

INSERT INTO carteiro.queue VALUES
	(1885968882116591633, '2026-12-30 03:08:04.422908+00', -3083672187111192711, 10, 11, false, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187016, '2199-01-01 00:00:00+00', 3814538658298610503, 7, 76, false, NULL, NULL, NULL, NULL, NULL);

INSERT INTO carteiro.redacted_events VALUES
	('34ef8a19-2e53-4637-91c1-11774ae4fb17', 3, '2026-12-30 03:08:02+00');

INSERT INTO carteiro.series OVERRIDING SYSTEM VALUE VALUES
	(1, 9, '99764169-47d8-31b3-17fe-c9085f47f043', 1, NULL),
	(2, 12, 'ca978112-ca1b-bdca-fac2-31b39a23dc4d', 2, NULL);

INSERT INTO carteiro.tallies VALUES
	(1, '2026-12-30 03:08:00+00', 3, 4, '{0,0,2,4,1,0,0,0,0,0,0,0,0,0}'),
	(2, '2026-12-30 03:08:00+00', 1, 0, '{0,1,0,0,0,0,0,0,0,0,0,0,0,0}'),
	(3, '2026-12-30 03:08:00+00', 0, 2, '{0,2,0,0,0,0,0,0,0,0,0,0,0,0}'),
	(4, '2026-12-30 03:08:00+00', 1, 0, '{0,0,1,0,0,0,0,0,0,0,0,0,0,0}'),
	(5, '2026-12-30 03:08:00+00', 1, 1, '{1,1,0,0,0,0,0,0,0,0,0,0,0,0}'),
	(NULL, '2026-12-30 03:08:00+00', 6, 7, '{1,4,3,4,1,0,0,0,0,0,0,0,0,0}');

INSERT INTO carteiro.tenant_versions VALUES
	(1, '85feb429-2776-4475-a43e-3bf4530ffd82'),
	(2, '5c7d1b28-e6bf-48ed-8879-352cc47b76be'),
	(3, '34a18bc2-1e5e-4b61-afd2-3d33f9ecdad4'),
	(4, '84d07b57-c72f-4d09-87e9-e46965a864fd'),
	(5, '22873c3a-7273-4933-b5a8-e283b7a4afdc');

INSERT INTO carteiro.tenants OVERRIDING SYSTEM VALUE VALUES
	(1, '3d3ab4ad-65f2-4f4b-862a-99883e2e3d30', 'padaria', 'Padaria São João', 'qitech', false, '2026-12-30 03:08:00.684725+00', 'pix', '{https://bank.example/}', '{ops@example.com}', 'pt-BR', '99y', 3124202400, NULL),
	(2, '8897413f-64a2-4b78-bba2-d6b3c4938fce', NULL, 'Acme', 'qitech', false, '2026-12-30 03:08:02.136576+00', NULL, NULL, '{}', 'en', NULL, NULL, NULL),
	(3, '56ed89f9-a579-48fe-a355-f39051eb3adf', NULL, 'Acme', 'qitech', false, '2026-12-30 03:08:02.624192+00', NULL, NULL, '{}', 'en', NULL, NULL, NULL),
	(4, 'b78f3548-6250-4d5f-961d-13214c197925', 'loja', 'Loja', 'svix', false, '2026-12-30 03:08:04.761227+00', NULL, NULL, '{}', 'en', NULL, NULL, '{"second": 398600084, "metadata": {"plan": "pro"}, "rateLimit": null, "updatedAt": null}'),
	(5, '86cc19e6-51f1-4c7c-bb37-61433367f7d6', NULL, 'Acme', 'qitech', false, '2026-12-30 03:08:04.911442+00', NULL, NULL, '{}', 'en', NULL, NULL, NULL);

INSERT INTO carteiro.webhooks VALUES
	(1885968878438187013, 1885968878438187009, '2026-12-30 03:08:00.908+00', 'fd4e6d27-af5e-4677-a252-0662b1746f30', 1, 4, 1, 1, 1, 0, 500, 'failed', 'exhausted', 'p74c2009c', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187016, 1885968878438187009, '2026-12-30 03:08:00.908+00', '34eff6b3-0de2-4347-afd3-6b2e7703feef', 1, 7, 1, 1, 1, 1, 500, 'unfinished', NULL, 'pc6640b8f', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187010, 1885968878438187009, '2026-12-30 03:08:00.908+00', '194eee00-2f6d-4718-941e-1561c4bb89ad', 1, 1, 1, 0, 1, 0, 200, 'sent', NULL, 'qitech', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187011, 1885968878438187009, '2026-12-30 03:08:00.908+00', '2bba7b94-a8d6-41c4-83f2-42fdc3ab8d78', 1, 2, 1, 0, 1, 0, 200, 'sent', NULL, 'malvo', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187012, 1885968878438187009, '2026-12-30 03:08:00.908+00', '955df345-4ac1-468f-ac4a-dd2983cccb1d', 1, 3, 1, 0, 1, 0, 200, 'sent', NULL, 'standard', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187014, 1885968878438187009, '2026-12-30 03:08:00.908+00', '0d2624c0-3543-484c-ae46-d2694b6088f5', 1, 5, 2, 1, 1, 1, 500, 'failed', 'cancelled', 'pc6640b8f', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968878438187015, 1885968878438187009, '2026-12-30 03:08:00.908+00', '5aabe415-face-4338-9351-af63395aaef0', 1, 6, 2, 1, 1, 1, 500, 'failed', 'endpoint_deleted', 'pc6640b8f', 'order.paid', '1', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968880022585354, 1885968880022585353, '2026-12-30 03:08:02.419+00', '043c08fd-1a16-4a51-94da-e14413f7cdfb', 2, 9, 1, 0, 1, 0, 200, 'sent', NULL, 'pd8a9e7fd', 'order.paid', NULL, NULL, NULL, 'conta-1', 1, 1, NULL),
	(1885968880409509900, 1885968880409509899, '2026-12-30 03:08:02.788+00', 'c137e479-175d-44f8-82ef-976c7e992404', 3, 10, 3, 2, 2, 0, 500, 'failed', 'exhausted', 'p5793be28', 'order.paid', NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-30 03:08:03.73299+00'),
	(1885968882116591633, 1885968882116591632, '2026-12-30 03:08:04.416+00', 'd534987b-db7c-4779-8db9-7b71999b11c5', 3, 10, 0, 0, 0, 0, NULL, 'unfinished', NULL, 'p5793be28', 'order.paid', 'held', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968882090377231, 1885968882090377230, '2026-12-30 03:08:04.391+00', '5bd66cce-d218-40ac-9377-078bb7b92053', 3, 10, 1, 0, 0, 0, NULL, 'failed', 'cancelled', 'p5793be28', 'order.paid', 'withdrawn', NULL, NULL, NULL, NULL, NULL, NULL),
	(1885968882523439123, 1885968882523439122, '2026-12-30 03:08:04.804+00', '86fe3ab8-d3cc-45b8-84a0-593c48940820', 4, 11, 1, 0, 1, 0, 200, 'sent', NULL, 'svix', 'order.paid', NULL, NULL, NULL, NULL, NULL, NULL, NULL);

SELECT pg_catalog.setval('carteiro.applications_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.archive_erasures_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.audit_id_seq', 40, true);

SELECT pg_catalog.setval('carteiro.certificates_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.endpoints_id_seq', 12, true);

SELECT pg_catalog.setval('carteiro.event_types_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.id_counter', 23, true);

SELECT pg_catalog.setval('carteiro.id_floor', 1798600084805, true);

SELECT pg_catalog.setval('carteiro.jobs_id_seq', 4, true);

SELECT pg_catalog.setval('carteiro.keys_id_seq', 3, true);

SELECT pg_catalog.setval('carteiro.notices_id_seq', 1, false);

SELECT pg_catalog.setval('carteiro.pauses_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.series_id_seq', 3, true);

SELECT pg_catalog.setval('carteiro.tenants_id_seq', 5, true);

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

ALTER TABLE ONLY carteiro.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY carteiro.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);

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

CREATE INDEX audit_tenant_id_id_idx ON carteiro.audit USING btree (tenant_id, id);

CREATE INDEX catch_ups_endpoint_id_idx ON carteiro.catch_ups USING btree (endpoint_id) WHERE (recovered_at IS NOT NULL);

CREATE INDEX dashboard_links_tenant_id_idx ON carteiro.dashboard_links USING btree (tenant_id);

CREATE INDEX dashboard_sessions_tenant_id_idx ON carteiro.dashboard_sessions USING btree (tenant_id);

CREATE INDEX endpoint_tallies_span_starts_at_idx ON carteiro.endpoint_tallies USING btree (span, starts_at);

CREATE INDEX endpoints_failing_since_idx ON carteiro.endpoints USING btree (failing_since) WHERE (failing_since IS NOT NULL);

CREATE UNIQUE INDEX endpoints_svix_uid ON carteiro.endpoints USING btree (tenant_id, ((svix ->> 'uid'::text))) WHERE ((svix IS NOT NULL) AND (deleted_at IS NULL));

CREATE INDEX endpoints_tenant_id_idx ON carteiro.endpoints USING btree (tenant_id);

CREATE INDEX events_item_id_idx ON carteiro.events USING btree (item_id) WHERE (event_type = ANY (ARRAY['carteiro.webhook.failed'::text, 'carteiro.endpoint.disabled'::text, 'carteiro.endpoint.failing'::text, 'carteiro.endpoint.recovered'::text]));

CREATE INDEX events_tenant_id_id_idx ON carteiro.events USING btree (tenant_id, id);

CREATE INDEX events_that_are_arrays ON carteiro.events USING btree (id) WHERE (SUBSTRING(data FROM 1 FOR 1) = '\x5b'::bytea);

CREATE INDEX events_withdrawn ON carteiro.events USING btree (id) WHERE withdrawn;

CREATE INDEX job_parts_recount_at_idx ON carteiro.job_parts USING btree (recount_at) WHERE (unfinished > 0);

CREATE INDEX jobs_id_idx ON carteiro.jobs USING btree (id) WHERE (state = 'running'::text);

CREATE INDEX jobs_tenant_id_id_idx ON carteiro.jobs USING btree (tenant_id, id);

CREATE INDEX keys_tenant_id_id_idx ON carteiro.keys USING btree (tenant_id, id);

CREATE INDEX notices_tenant_id_id_idx ON carteiro.notices USING btree (tenant_id, id);

CREATE INDEX pauses_tenant_id_idx ON carteiro.pauses USING btree (tenant_id);

CREATE INDEX portal_tokens_tenant_id_expires_at_idx ON carteiro.portal_tokens USING btree (tenant_id, expires_at);

CREATE INDEX queue_endpoint_id_replayed_due_at_lock_key_idx ON carteiro.queue USING btree (endpoint_id, replayed, due_at, lock_key);

CREATE INDEX queue_paused ON carteiro.queue USING btree (paused_by, due_at) WHERE (paused_by IS NOT NULL);

CREATE INDEX queue_series ON carteiro.queue USING btree (series, sequence) WHERE (series IS NOT NULL);

CREATE INDEX tallies_starts_at_idx ON carteiro.tallies USING btree (starts_at);

CREATE INDEX tallies_starts_at_idx1 ON carteiro.tallies USING btree (starts_at) WHERE (date_part('minute'::text, (starts_at AT TIME ZONE 'UTC'::text)) <> (0)::double precision);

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

CREATE TRIGGER renew_version AFTER INSERT OR DELETE ON carteiro.applications FOR EACH ROW EXECUTE FUNCTION carteiro.tenant_changed('tenant_id');

CREATE TRIGGER renew_version AFTER INSERT OR DELETE OR UPDATE ON carteiro.endpoints FOR EACH ROW EXECUTE FUNCTION carteiro.tenant_changed('tenant_id');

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
