-- What the audit trail and a job keep so that they can be read afterwards.

-- `support` outlasts the key. A tenant's admins read its entries, so the reason for pausing it is not among the details.
ALTER TABLE carteiro.audit ADD support boolean, ADD reason_for_operators text;

-- step
-- A job's filter, reason and author are those of the entry that started it.
CREATE INDEX CONCURRENTLY audit_of_job ON carteiro.audit ((details ->> 'job_key')) WHERE details ->> 'job_key' IS NOT NULL;

-- step
-- `was_due` has, for each of `webhook_ids`, its due time before the job, or null if it had none.
-- A webhook that is found finished leaves `open_ids` (null until then) and is added to `kept_sent` or `kept_failed`. So
-- whatever happens to it later is no part of this job's result.
ALTER TABLE carteiro.job_parts
    ADD was_due timestamptz[], ADD open_ids bigint[], ADD unattempted int,
    ADD kept_sent int NOT NULL DEFAULT 0, ADD kept_failed int NOT NULL DEFAULT 0;
