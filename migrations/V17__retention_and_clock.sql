-- The fleet's retention, and a clock that does not leap.

-- An age is in seconds, beside its text as its author wrote it.
CREATE TABLE carteiro.retention (
    setting          text COLLATE "C" PRIMARY KEY CHECK (setting = ANY ('{retention,archive_retention}')),
    -- Null while a first value waits. Nothing is taken then.
    in_force         text,
    in_force_seconds float8,
    -- A value that would take more, and waits for `carteiro retention confirm`.
    waiting          text,
    waiting_seconds  float8
);

-- SQL has no monotonic clock, so a process tells each of its sessions which readings to expect from Postgres's clock, and
-- how far that has leapt: see crates/postgres/src/clock.rs. Any other reading fails the statement, which the process then runs again.
-- A session that was told nothing gets the reading as it is.
CREATE FUNCTION carteiro.without_leap(reading timestamptz) RETURNS timestamptz LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF date_part('epoch', reading) NOT BETWEEN current_setting('carteiro.clock_from', true)::float8
                                           AND current_setting('carteiro.clock_until', true)::float8 THEN
        RAISE 'the clock has leapt to %', reading USING ERRCODE = '40CLK';
    END IF;
    RETURN reading - make_interval(secs => coalesce(current_setting('carteiro.clock_leap', true)::float8, 0));
END $$;

-- Those sessions have `carteiro` before `pg_catalog` in their search path, so every now() and clock_timestamp() is one of these.
CREATE FUNCTION carteiro.now() RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
RETURN carteiro.without_leap(pg_catalog.now());

CREATE FUNCTION carteiro.clock_timestamp() RETURNS timestamptz LANGUAGE sql PARALLEL SAFE
RETURN carteiro.without_leap(pg_catalog.clock_timestamp());

-- step
-- A default names its function when it is made, whatever the search path is later.
ALTER TABLE carteiro.jobs ALTER taken_until SET DEFAULT carteiro.now(), ALTER created_at SET DEFAULT carteiro.now();

-- step
ALTER TABLE carteiro.job_parts ALTER recount_at SET DEFAULT carteiro.now();

-- step
ALTER TABLE carteiro.notices ALTER created_at SET DEFAULT carteiro.now();

-- step
ALTER TABLE carteiro.archive_erasures ALTER created_at SET DEFAULT carteiro.now();

-- step
ALTER TABLE carteiro.audit ALTER created_at SET DEFAULT carteiro.now();

-- step
-- Svix's `payloadRetentionPeriod`: when the event is to be redacted. Null once it is.
ALTER TABLE carteiro.events ADD redact_at timestamptz;

-- step
CREATE INDEX CONCURRENTLY events_to_redact ON carteiro.events (redact_at) WHERE redact_at IS NOT NULL;
