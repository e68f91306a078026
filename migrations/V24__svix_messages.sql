-- What Svix's users keep with a message, a portal token and an imported endpoint.

-- Null for an event that has none.
ALTER TABLE carteiro.events ADD tags text[];

-- step
-- The `sessionId` by which `expire-all` chooses tokens, or empty if none was given. An earlier release leaves it null even
-- if one was given, so its tokens are always chosen.
ALTER TABLE carteiro.portal_tokens ADD session_id text;

-- step
-- `lacks` names what an imported endpoint had in Svix and has not been given here, such as `template`. With any, it is
-- disabled. If it is `held_by_import`, it gets webhooks all the same, and they wait.
ALTER TABLE carteiro.endpoints
    ADD lacks text[] NOT NULL DEFAULT '{}',
    ADD held_by_import boolean NOT NULL DEFAULT false;

-- An earlier release would make no webhooks for it, and would let anyone enable it.
CALL carteiro.add_feature('a held import', 24,
    $$SELECT FROM carteiro.endpoints
      WHERE gated_features <> '{}' AND 'a held import' = ANY (gated_features) AND deleted_at IS NULL$$);
