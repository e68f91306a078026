-- A process's part of the server's table of locks. Every fleet on the server counts, since they share the table. The size
-- is the one that Postgres promises, and it finds room for some more.
CREATE FUNCTION carteiro.locks_for_a_process() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN current_setting('max_locks_per_transaction')::bigint
           * (current_setting('max_connections')::int + current_setting('autovacuum_max_workers')::int
              + current_setting('max_worker_processes')::int + current_setting('max_wal_senders')::int
              + current_setting('max_prepared_transactions')::int)
           / (SELECT greatest(count(*), 1) FROM pg_stat_activity WHERE application_name = 'carteiro-locks');
END $$;

-- An operator's jobs do not wait for tenants'.
ALTER TABLE carteiro.jobs ADD by_operator boolean NOT NULL DEFAULT false;

-- step
-- The rest keeps a fleet with nothing due from reading its tables. The first two indexes are on expressions, so that the
-- planner offers them to no statement but the one that they are for.
CREATE INDEX CONCURRENTLY queue_due ON carteiro.queue ((due_at AT TIME ZONE 'UTC'));

-- step
CREATE INDEX CONCURRENTLY endpoints_to_probe ON carteiro.endpoints (((catch_up_seconds IS NULL)::int), id)
WHERE failing_since IS NOT NULL AND disabled_at IS NULL AND catch_up_seconds IS DISTINCT FROM 0;

-- step
CREATE INDEX CONCURRENTLY endpoints_to_announce ON carteiro.endpoints (failing_since)
WHERE failing_since IS NOT NULL AND NOT outage_announced;

-- step
CREATE INDEX CONCURRENTLY endpoints_deleted ON carteiro.endpoints (deleted_at) WHERE deleted_at IS NOT NULL;

-- step
CREATE INDEX CONCURRENTLY tenants_being_erased ON carteiro.tenants (id) WHERE erasing;
