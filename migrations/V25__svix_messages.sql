-- What Svix's users keep with a message, a portal token and an imported endpoint.

-- Null for an event that has none.
ALTER TABLE carteiro.events ADD tags text[];

-- step
-- The `sessionId` by which `expire-all` chooses tokens, or empty if none was given. An earlier release leaves it null even
-- if one was given, so its tokens are always chosen.
ALTER TABLE carteiro.portal_tokens ADD session_id text;
