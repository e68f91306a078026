-- A resend that was acknowledged before its attempt. The row goes once that attempt is recorded.
CREATE TABLE carteiro.resends (
    -- Whoever is making the attempt holds this advisory lock.
    lock_key      bigint PRIMARY KEY,
    -- No foreign keys, which would slow every deletion. A worker drops the row if its webhook is gone.
    webhook_id    bigint NOT NULL,
    endpoint_id   int NOT NULL,
    -- A cancellation that came before the resend does not stop it. A later one does.
    was_cancelled boolean NOT NULL,
    tried_at      timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX resends_of_endpoint ON carteiro.resends (endpoint_id, tried_at);

-- step
-- `newest` also counts events that moved to the archive. This counts only those that are nowhere any more.
ALTER TABLE carteiro.pruned ADD newest_deleted bigint NOT NULL DEFAULT 0;
UPDATE carteiro.pruned SET newest_deleted = newest WHERE NOT EXISTS (SELECT FROM carteiro.archive);

CREATE OR REPLACE FUNCTION carteiro.note_pruned() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO carteiro.pruned AS p (tenant_id, newest, times, newest_deleted)
    SELECT tenant_id, newest, 1, CASE WHEN current_setting('application_name') ~ '^carteiro-archive' THEN 0 ELSE newest END
    FROM (SELECT tenant_id, max(id) AS newest FROM gone GROUP BY 1 ORDER BY 1) each
    WHERE EXISTS (SELECT FROM carteiro.tenants WHERE id = each.tenant_id AND NOT erasing)
    ON CONFLICT (tenant_id) DO UPDATE SET newest = greatest(p.newest, excluded.newest), times = p.times + 1,
                                          newest_deleted = greatest(p.newest_deleted, excluded.newest_deleted);
    RETURN NULL;
END $$;
