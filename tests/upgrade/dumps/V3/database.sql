SET check_function_bodies = false;
SELECT pg_catalog.set_config('search_path', '', false);

CREATE SCHEMA carteiro;

CREATE FUNCTION carteiro.add_each(these bigint[], those bigint[]) RETURNS bigint[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN ARRAY(SELECT (pair.this + pair.that) FROM UNNEST(add_each.these, add_each.those) WITH ORDINALITY pair(this, that, n) ORDER BY pair.n);

CREATE FUNCTION carteiro.first_id_at(at timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (((date_part('epoch'::text, date_trunc('milliseconds'::text, at)) * (1000)::double precision))::bigint << 20);

CREATE FUNCTION carteiro.lock_key(webhook_key uuid) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((('x'::text || "left"(encode(uuid_send(webhook_key), 'hex'::text), 16)))::bit(64))::bigint;

CREATE SEQUENCE carteiro.id_counter
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE FUNCTION carteiro.new_id(first_id bigint) RETURNS bigint
    LANGUAGE sql
    RETURN (first_id | (nextval('carteiro.id_counter'::regclass) & (1048575)::bigint));

CREATE FUNCTION carteiro.try_lock(key bigint) RETURNS boolean
    LANGUAGE sql
    RETURN pg_try_advisory_lock(key);

CREATE AGGREGATE carteiro.sum_each(bigint[]) (
    SFUNC = carteiro.add_each,
    STYPE = bigint[]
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
    details jsonb NOT NULL
);

ALTER TABLE carteiro.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME carteiro.audit_id_seq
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
    created_at timestamp with time zone DEFAULT now() NOT NULL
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
    data bytea NOT NULL
);

CREATE VIEW carteiro.held_locks AS
 SELECT (((pg_locks.classid)::bigint << 32) | (pg_locks.objid)::bigint) AS lock_key
   FROM pg_locks
  WHERE ((pg_locks.locktype = 'advisory'::text) AND (pg_locks.objsubid = 1) AND pg_locks.granted AND (pg_locks.database = ( SELECT pg_database.oid
           FROM pg_database
          WHERE (pg_database.datname = current_database()))));

CREATE TABLE carteiro.keys (
    id integer NOT NULL,
    key_id uuid NOT NULL,
    key_hash bytea NOT NULL,
    role text NOT NULL,
    tenant_id integer,
    name text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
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

CREATE TABLE carteiro.migrations (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);

CREATE UNLOGGED TABLE carteiro.paces (
    endpoint_id integer NOT NULL,
    next_at timestamp with time zone NOT NULL
);

CREATE TABLE carteiro.profiles (
    name text NOT NULL COLLATE pg_catalog."C",
    rules jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE carteiro.queue (
    webhook_id bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    lock_key bigint NOT NULL,
    endpoint_id integer NOT NULL,
    size integer NOT NULL,
    replayed boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');

CREATE TABLE carteiro.tallies (
    tenant_id integer,
    starts_at timestamp with time zone NOT NULL,
    successes bigint NOT NULL,
    failures bigint NOT NULL,
    answers bigint[] NOT NULL
)
WITH (fillfactor='80');

CREATE TABLE carteiro.tenants (
    id integer NOT NULL,
    tenant_key uuid NOT NULL,
    alias text COLLATE pg_catalog."C",
    name text NOT NULL,
    profile text NOT NULL COLLATE pg_catalog."C",
    erasing boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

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
    CONSTRAINT failures_are_attempts CHECK ((failed_attempts <= total_attempts)),
    CONSTRAINT only_a_failed_webhook_has_a_reason CHECK (
CASE
    WHEN (failure_reason IS NULL) THEN (state = ANY ('{unfinished,sent}'::text[]))
    ELSE ((state = 'failed'::text) AND (failure_reason = ANY ('{exhausted,expired,cancelled,endpoint_deleted}'::text[])))
END)
)
WITH (fillfactor='50');

INSERT INTO carteiro.applications OVERRIDING SYSTEM VALUE VALUES
	(1, 'f2c01a1a-2cb3-4dfa-970f-81f01e7836ed', 1, 'app', '\xf149177418e060b4d1e6e12ac8aeecefb6976a94b7703d795e374664a27c4ce8', '2026-12-30 02:46:01.242366+00');

INSERT INTO carteiro.attempts VALUES
	(1885967493745344519, '2026-12-30 02:46:00.434913+00', 1, 68, 500, 'first', 'http_status', 'http://127.0.0.1:35253/hook', 'A
L157
C
H127.0.0.1:35253
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
SL+UPHXb+zfPZAEaV1HLdBDdKLr0wGAeALEjMvFncF84=
T1798598760
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', ''),
	(1885967493745344520, '2026-12-30 02:46:00.453876+00', 1, 50, 500, 'first', 'http_status', 'http://127.0.0.1:35253/hook', 'A
L157
C
H127.0.0.1:35253
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
SRVA12nUE4PK7nGq4msJb080odHmchZdRq2fb1ZVPhP0=
T1798598760
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', ''),
	(1885967493745344517, '2026-12-30 02:46:00.38712+00', 1, 79, 500, 'first', 'http_status', 'http://127.0.0.1:35253/hook', 'A
L157
C
H127.0.0.1:35253
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
S5xOJnKLVrzewZUkcF8LF1mmBtsldDqxXMZRFd8jkgho=
T1798598760
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', ''),
	(1885967493745344518, '2026-12-30 02:46:00.42331+00', 1, 57, 500, 'first', 'http_status', 'http://127.0.0.1:35253/hook', 'A
L157
C
H127.0.0.1:35253
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
SGI7JJER32Ey0Z4kQEsqO/9xJqIG2AcNjHmWL+DU+wHY=
T1798598760
', 'The endpoint answered 500 Internal Server Error. Look in its logs at the time of this attempt.', ''),
	(1885967493745344514, '2026-12-30 02:46:00.572426+00', 1, 77, 200, 'first', 'success', 'http://127.0.0.1:44701/hook', 'A
L157
C
H127.0.0.1:44701
JeyJpYXQiOjE3OTg1OTg3NjAsImp0aSI6ImM5Y2U4NGJiLWM3NmMtNDkwMi04ZTY1LTRjZGU0OWRkMDgyYiIsImJvZHlfc2hhMjU2IjoiZGI4YjlmOGU1OTA2MjMxNzZjOTI5YTc1MzFjNWNkNDFhZDgyYTkzOTFkMjU4MWJhMzc3Njc1M2U4ZDRlNzg1OCJ9.Zl56FennA9Up4EIzusyCEXBUYJ3pT9nSlG3qU_NrOHM
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
Sxlgp27wE3mA3H7OGWjErOJvp6vJE+hc71JxJvalxy+c=
T1798598760
', NULL, ''),
	(1885967493745344515, '2026-12-30 02:46:00.65622+00', 1, 7, 200, 'first', 'success', 'http://127.0.0.1:44701/hook', 'A
L146
C
H127.0.0.1:44701
M1798598760,v1=9e70c73d4ba6e89bb4c1cc6a82d76c1f1d5f70f4caf0eeee7a3641756c47de91
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
SJZw7gUGykX5nqR7QY0tOTJxeoFLQjkb+n2QeoZVE448=
T1798598760
', NULL, ''),
	(1885967493745344516, '2026-12-30 02:46:00.656891+00', 1, 6, 200, 'first', 'success', 'http://127.0.0.1:44701/hook', 'A
L140
C
H127.0.0.1:44701
U0.1.0
Ic9ce84bb-c76c-4902-8e65-4cde49dd082b
SFKcorIiyokK17y4Cyvbg17kT2QkH94JgU5YfzpJuTMk=
T1798598760
', NULL, '');

INSERT INTO carteiro.audit OVERRIDING SYSTEM VALUE VALUES
	(1, '2026-12-30 02:45:59.734831+00', 1, 'operator_key', 'operator', NULL, 'tenant.create', 'b04d5636-7ff4-46fe-8557-592b4abb0e22', '{}'),
	(2, '2026-12-30 02:45:59.769214+00', NULL, 'operator_key', 'operator', NULL, 'event_type.create', 'order.paid', '{}'),
	(3, '2026-12-30 02:45:59.805339+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '8005b43a-f663-405c-b094-e3853c6e1b51', '{}'),
	(4, '2026-12-30 02:45:59.853338+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '39740980-0925-479b-9627-083433d46fa4', '{}'),
	(5, '2026-12-30 02:45:59.913866+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '3dfa086a-2fd7-4456-a5c5-66a5b3ed6480', '{}'),
	(6, '2026-12-30 02:45:59.979523+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'p22fb7a4b', '{}'),
	(7, '2026-12-30 02:46:00.00921+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'p93f1bca4', '{}'),
	(8, '2026-12-30 02:46:00.063999+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', 'c4aea06a-6d7b-461b-858c-9bcbaa226be2', '{}'),
	(9, '2026-12-30 02:46:00.116603+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '53b3ba12-7c69-4b99-8ecf-9ae4bb21efeb', '{}'),
	(10, '2026-12-30 02:46:00.198657+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', 'aed0958d-3b80-4849-8051-3957dd254308', '{}'),
	(11, '2026-12-30 02:46:00.246785+00', 1, 'operator_key', 'operator', NULL, 'endpoint.create', '290d2aea-2148-4e85-84db-9ac5e99ccffd', '{}'),
	(12, '2026-12-30 02:46:01.035355+00', 1, 'operator_key', 'operator', NULL, 'webhook.cancel', 'a312ab05-89ae-42e7-87ce-a2f0c190368b', '{}'),
	(13, '2026-12-30 02:46:01.093745+00', 1, 'operator_key', 'operator', NULL, 'endpoint.delete', 'aed0958d-3b80-4849-8051-3957dd254308', '{}'),
	(14, '2026-12-30 02:46:01.175065+00', 1, 'operator_key', 'operator', NULL, 'endpoint.update', '290d2aea-2148-4e85-84db-9ac5e99ccffd', '{"fields": ["disabled"], "disabled": true}'),
	(15, '2026-12-30 02:46:01.219048+00', 1, 'operator_key', 'operator', NULL, 'key.create', '9a0a5a79-69f2-4a5a-9827-215709a3f888', '{"name": null, "role": "member"}'),
	(16, '2026-12-30 02:46:01.242366+00', 1, 'operator_key', 'operator', NULL, 'application.create', 'f2c01a1a-2cb3-4dfa-970f-81f01e7836ed', '{}'),
	(17, '2026-12-30 02:46:01.281608+00', NULL, 'operator_key', 'operator', NULL, 'profile.create', 'svix', '{}');

INSERT INTO carteiro.endpoints OVERRIDING SYSTEM VALUE VALUES
	(1, '8005b43a-f663-405c-b094-e3853c6e1b51', 1, NULL, 'http://127.0.0.1:44701/hook', NULL, '{all}', 'qitech', '\x01d3ece50d6b37480eb62cf076aeffbd4bd0b4bbf8ee38a0a897b862c56dffd7964075b39909e8b4d66bf746e354d98bbf7faf1041bb7c3ef79117d23546ceb6f945743354b5fe53fde2e22ad6800e3a9bfb1ab2e702db687259d679b672754e57f754dbf427a51886b97dcc93442a52bd4844', NULL, NULL, '{}', 5, 50, NULL, false, false, NULL, NULL, '2026-12-30 02:45:59.805339+00', '2026-12-30 02:45:59.805339+00'),
	(2, '39740980-0925-479b-9627-083433d46fa4', 1, NULL, 'http://127.0.0.1:44701/hook', NULL, '{all}', 'malvo', '\x01d3ece50d194c8e49aba407ae86938e6a6968958dcc389d419b8f376f6b97f2328bc9175f17007648835037362f700f16fc3f8768d5d033612995ea78d9bfd183fa51773f6080e196ce3728a595d683c7037528c5f239abc720e2429d90f7cbc6a031e736d0cdacf6b70632a917deed4d880a', NULL, NULL, '{}', 5, 50, NULL, false, false, NULL, NULL, '2026-12-30 02:45:59.853338+00', '2026-12-30 02:45:59.853338+00'),
	(3, '3dfa086a-2fd7-4456-a5c5-66a5b3ed6480', 1, NULL, 'http://127.0.0.1:44701/hook', NULL, '{all}', 'standard', '\x01d3ece50dd1376ea3289906c882c509b54174c42dc25e1516ca1da5637464c0ddf659388b4ac91412b46a91bfd50dbbf9df536e176a48b65cc841ea6da6e80ea1e263db78e115c801c04d7ad2af7ec6950b168199d467e1fa30b8333eb2a1ae363784fead7b5103c6ce22fa767447047b1393', NULL, NULL, '{}', 5, 50, NULL, false, false, NULL, NULL, '2026-12-30 02:45:59.913866+00', '2026-12-30 02:45:59.913866+00'),
	(4, 'c4aea06a-6d7b-461b-858c-9bcbaa226be2', 1, NULL, 'http://127.0.0.1:35253/hook', 'ç', '{all}', 'p22fb7a4b', '\x01d3ece50d29eff6e120bce401f4cd7599f53b609ec8cf0923a9b7fa62fe6b8267f0aab374f3fcd4e744eb38851cbc25b6024c44a19393cec2269a943f6c4789d4e25cd64af4e60caa0b05118495c3fef37cb6598027bc5eba9207a6837d1c1e6891dd9328a9bd81df8016447fac436100f91d0171b3e37f1da037', NULL, NULL, '{}', NULL, NULL, '2026-12-30 02:46:00.46612+00', false, false, NULL, NULL, '2026-12-30 02:46:00.063999+00', '2026-12-30 02:46:00.063999+00'),
	(5, '53b3ba12-7c69-4b99-8ecf-9ae4bb21efeb', 1, NULL, 'http://127.0.0.1:35253/hook', 'ç', '{all}', 'p93f1bca4', '\x01d3ece50d4ed0960ee34ee4c78c05819004d482ab2ef3254b820128b92bcfa6e3b08df9b873131a136ca2ba5662f1f3a996b0b2ba1b3943b8f663d2bd2c83fc7d60abbfdcd1a9cfce07b42d7212db3991092d67f5c1ad85530f4593500e5e445c1180ec02c511ee7657489b9d50188847ead4a46bbf65ff6f56be', NULL, NULL, '{}', NULL, NULL, '2026-12-30 02:46:00.48031+00', false, false, NULL, NULL, '2026-12-30 02:46:00.116603+00', '2026-12-30 02:46:00.116603+00'),
	(6, 'aed0958d-3b80-4849-8051-3957dd254308', 1, NULL, 'http://127.0.0.1:35253/hook', 'ç', '{all}', 'p93f1bca4', NULL, NULL, NULL, '{}', NULL, NULL, NULL, false, false, NULL, '2026-12-30 02:46:01.093745+00', '2026-12-30 02:46:00.198657+00', '2026-12-30 02:46:00.198657+00'),
	(7, '290d2aea-2148-4e85-84db-9ac5e99ccffd', 1, NULL, 'http://127.0.0.1:35253/hook', 'ç', '{all}', 'p93f1bca4', '\x01d3ece50d65953848cd07361ce19ebfb19da68e2dd0695940fccdccb8528f2d2eaf5c395e3979ad4e92ac4632f431a0ae3385524ecae95b262b43c024d97fab9b85b577ab81de342aeac6595deff2f864be78327a6f886ac4504817a42bc1e89755fd7571ffdd65edf73000c400a82301c0ee645d1b89c1f3fae4', NULL, NULL, '{}', NULL, NULL, '2026-12-30 02:46:00.503876+00', false, false, '2026-12-30 02:46:01.175065+00', NULL, '2026-12-30 02:46:00.246785+00', '2026-12-30 02:46:01.175065+00');

INSERT INTO carteiro.event_types OVERRIDING SYSTEM VALUE VALUES
	(1, 'order.paid', 'Pago.', '{"order":1}', NULL, '2026-12-30 02:45:59.769214+00');

INSERT INTO carteiro.events VALUES
	(1885967493745344513, '2026-12-30 02:46:00.362+00', '2026-12-30 02:46:00+00', 'c9ce84bb-c76c-4902-8e65-4cde49dd082b', 1, NULL, 'order.paid', '1', NULL, '\x7b227a223a312e35302c226e6f6d65223a22436f6e636569c3a7c3a36f222c226e756c223a225c7530303030222c22626967223a31323334353637383930313233343536373839303132337d');

INSERT INTO carteiro.keys OVERRIDING SYSTEM VALUE VALUES
	(1, '9a0a5a79-69f2-4a5a-9827-215709a3f888', '\x1ad21f4898e7fc74171ccbe5d9c39d2c9f8aeaeab397ba49b08dedd60ed2c3d1', 'member', 1, NULL, '2026-12-30 02:46:01.219048+00');

INSERT INTO carteiro.migrations VALUES
	(1, 'delivery', '2026-12-30T02:45:59.193562054Z', '1532037550305732352'),
	(2, 'access', '2026-12-30T02:45:59.287705354Z', '6870591834391251218'),
	(3, 'dashboard', '2026-12-30T02:45:59.308379664Z', '11394036831931133329');

INSERT INTO carteiro.paces VALUES
	(1, '2026-12-30 02:46:00.578279+00'),
	(2, '2026-12-30 02:46:00.670745+00'),
	(3, '2026-12-30 02:46:00.674703+00');

INSERT INTO carteiro.profiles VALUES
	('qitech', '{"envelope": "nested", "signature": "jwt", "gaps_seconds": [60, 300, 900, 3600, 10800, 21600, 43200], "timeout_seconds": 10}', '2026-12-30 02:45:59.193875+00'),
	('malvo', '{"envelope": "flat", "overrides": {"item/login_succeeded": {"gaps_seconds": [0, 0], "expires_after_seconds": 300}}, "signature": "malvo", "gaps_seconds": [0, 0, 3600, 0, 0, 7200, 0, 0], "timeout_seconds": 5}', '2026-12-30 02:45:59.193875+00'),
	('standard', '{"jitter": 0.1, "envelope": "standard", "signature": "none", "gaps_seconds": [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400], "disable_on_gone": true, "timeout_seconds": 15, "honor_retry_after": true}', '2026-12-30 02:45:59.193875+00'),
	('p22fb7a4b', '{"hmac": null, "jitter": 0.0, "envelope": "nested", "overrides": {}, "signature": "none", "gaps_seconds": [], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 02:45:59.979523+00'),
	('p93f1bca4', '{"hmac": null, "jitter": 0.0, "envelope": "nested", "overrides": {}, "signature": "none", "gaps_seconds": [3600], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 02:46:00.00921+00'),
	('svix', '{"hmac": null, "jitter": 0.0, "envelope": "standard", "overrides": {}, "signature": "none", "gaps_seconds": [], "disable_on_gone": false, "timeout_seconds": 60, "honor_retry_after": false, "disable_after_seconds": null}', '2026-12-30 02:46:01.281608+00');

INSERT INTO carteiro.queue VALUES
	(1885967493745344520, '2199-01-01 00:00:00+00', 7615334651760558471, 7, 76, false);

INSERT INTO carteiro.tallies VALUES
	(1, '2026-12-30 02:46:00+00', 3, 4, '{0,2,0,1,4,0,0,0,0,0,0,0,0,0}'),
	(NULL, '2026-12-30 02:46:00+00', 3, 4, '{0,2,0,1,4,0,0,0,0,0,0,0,0,0}');

INSERT INTO carteiro.tenants OVERRIDING SYSTEM VALUE VALUES
	(1, 'b04d5636-7ff4-46fe-8557-592b4abb0e22', 'padaria', 'Padaria São João', 'qitech', false, '2026-12-30 02:45:59.734831+00');

INSERT INTO carteiro.webhooks VALUES
	(1885967493745344520, 1885967493745344513, '2026-12-30 02:46:00.362+00', '69af1a84-9be9-4187-9df2-5ae030673878', 1, 7, 1, 1, 1, 1, 500, 'unfinished', NULL, 'p93f1bca4', 'order.paid', '1', NULL),
	(1885967493745344517, 1885967493745344513, '2026-12-30 02:46:00.362+00', '6915d2b3-69ed-457c-85f5-a5e31669f0b0', 1, 4, 1, 1, 1, 0, 500, 'failed', 'exhausted', 'p22fb7a4b', 'order.paid', '1', NULL),
	(1885967493745344514, 1885967493745344513, '2026-12-30 02:46:00.362+00', 'ab9cb3f9-ed14-4e5a-be54-6e7df10df7f5', 1, 1, 1, 0, 1, 0, 200, 'sent', NULL, 'qitech', 'order.paid', '1', NULL),
	(1885967493745344515, 1885967493745344513, '2026-12-30 02:46:00.362+00', '2e74c8c5-8929-486f-a3c3-a39876267eac', 1, 2, 1, 0, 1, 0, 200, 'sent', NULL, 'malvo', 'order.paid', '1', NULL),
	(1885967493745344516, 1885967493745344513, '2026-12-30 02:46:00.362+00', '058e3530-05fc-4a08-ace3-540079976fb6', 1, 3, 1, 0, 1, 0, 200, 'sent', NULL, 'standard', 'order.paid', '1', NULL),
	(1885967493745344518, 1885967493745344513, '2026-12-30 02:46:00.362+00', 'a312ab05-89ae-42e7-87ce-a2f0c190368b', 1, 5, 2, 1, 1, 1, 500, 'failed', 'cancelled', 'p93f1bca4', 'order.paid', '1', NULL),
	(1885967493745344519, 1885967493745344513, '2026-12-30 02:46:00.362+00', 'a2ea2799-2e0b-4641-9649-1ad0a75be784', 1, 6, 2, 1, 1, 1, 500, 'failed', 'endpoint_deleted', 'p93f1bca4', 'order.paid', '1', NULL);

SELECT pg_catalog.setval('carteiro.applications_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.audit_id_seq', 17, true);

SELECT pg_catalog.setval('carteiro.endpoints_id_seq', 7, true);

SELECT pg_catalog.setval('carteiro.event_types_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.id_counter', 8, true);

SELECT pg_catalog.setval('carteiro.keys_id_seq', 1, true);

SELECT pg_catalog.setval('carteiro.tenants_id_seq', 1, true);

ALTER TABLE ONLY carteiro.applications
    ADD CONSTRAINT applications_client_id_key UNIQUE (client_id);

ALTER TABLE ONLY carteiro.applications
    ADD CONSTRAINT applications_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (webhook_id, number);

ALTER TABLE ONLY carteiro.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.dashboard_links
    ADD CONSTRAINT dashboard_links_pkey PRIMARY KEY (token_hash);

ALTER TABLE ONLY carteiro.dashboard_sessions
    ADD CONSTRAINT dashboard_sessions_pkey PRIMARY KEY (token_hash);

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

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_key_hash_key UNIQUE (key_hash);

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_key_id_key UNIQUE (key_id);

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (id);

ALTER TABLE ONLY carteiro.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY carteiro.paces
    ADD CONSTRAINT paces_pkey PRIMARY KEY (endpoint_id);

ALTER TABLE ONLY carteiro.profiles
    ADD CONSTRAINT profiles_pkey PRIMARY KEY (name);

ALTER TABLE ONLY carteiro.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (webhook_id);

ALTER TABLE ONLY carteiro.tallies
    ADD CONSTRAINT tallies_tenant_id_starts_at_key UNIQUE NULLS NOT DISTINCT (tenant_id, starts_at);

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

CREATE INDEX applications_tenant_id_idx ON carteiro.applications USING btree (tenant_id);

CREATE INDEX audit_tenant_id_id_idx ON carteiro.audit USING btree (tenant_id, id);

CREATE INDEX dashboard_links_tenant_id_idx ON carteiro.dashboard_links USING btree (tenant_id);

CREATE INDEX dashboard_sessions_tenant_id_idx ON carteiro.dashboard_sessions USING btree (tenant_id);

CREATE INDEX endpoints_failing_since_idx ON carteiro.endpoints USING btree (failing_since) WHERE (failing_since IS NOT NULL);

CREATE INDEX endpoints_tenant_id_idx ON carteiro.endpoints USING btree (tenant_id);

CREATE INDEX events_item_id_idx ON carteiro.events USING btree (item_id) WHERE (event_type = ANY (ARRAY['carteiro.webhook.failed'::text, 'carteiro.endpoint.disabled'::text, 'carteiro.endpoint.failing'::text, 'carteiro.endpoint.recovered'::text]));

CREATE INDEX events_tenant_id_id_idx ON carteiro.events USING btree (tenant_id, id);

CREATE INDEX keys_tenant_id_id_idx ON carteiro.keys USING btree (tenant_id, id);

CREATE INDEX queue_endpoint_id_replayed_due_at_lock_key_idx ON carteiro.queue USING btree (endpoint_id, replayed, due_at, lock_key);

CREATE INDEX tallies_starts_at_idx ON carteiro.tallies USING btree (starts_at);

CREATE INDEX tallies_starts_at_idx1 ON carteiro.tallies USING btree (starts_at) WHERE (date_part('minute'::text, (starts_at AT TIME ZONE 'UTC'::text)) <> (0)::double precision);

CREATE INDEX webhooks_client_id_id_idx ON carteiro.webhooks USING btree (client_id, id) WHERE (client_id IS NOT NULL);

CREATE INDEX webhooks_endpoint_id_id_idx ON carteiro.webhooks USING btree (endpoint_id, id);

CREATE INDEX webhooks_event_idx ON carteiro.webhooks USING btree (event);

CREATE INDEX webhooks_event_type_tenant_id_id_idx ON carteiro.webhooks USING btree (event_type, tenant_id, id);

CREATE INDEX webhooks_item_id_id_idx ON carteiro.webhooks USING btree (item_id, id) WHERE (item_id IS NOT NULL);

CREATE INDEX webhooks_tenant_id_id_idx ON carteiro.webhooks USING btree (tenant_id, id);

CREATE INDEX webhooks_tenant_id_id_idx1 ON carteiro.webhooks USING btree (tenant_id, id) WHERE (failure_reason IS NOT NULL);

ALTER TABLE ONLY carteiro.applications
    ADD CONSTRAINT applications_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.audit
    ADD CONSTRAINT audit_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.dashboard_links
    ADD CONSTRAINT dashboard_links_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.dashboard_sessions
    ADD CONSTRAINT dashboard_sessions_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.endpoints
    ADD CONSTRAINT endpoints_profile_fkey FOREIGN KEY (profile) REFERENCES carteiro.profiles(name);

ALTER TABLE ONLY carteiro.endpoints
    ADD CONSTRAINT endpoints_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.keys
    ADD CONSTRAINT keys_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.paces
    ADD CONSTRAINT paces_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES carteiro.endpoints(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.tallies
    ADD CONSTRAINT tallies_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES carteiro.tenants(id) ON DELETE CASCADE;

ALTER TABLE ONLY carteiro.tenants
    ADD CONSTRAINT tenants_profile_fkey FOREIGN KEY (profile) REFERENCES carteiro.profiles(name);
