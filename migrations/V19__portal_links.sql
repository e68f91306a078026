-- A Svix-style portal's link, and the session that it opens, have the rights that the portal's token has.
ALTER TABLE carteiro.dashboard_links
    ADD read_only boolean NOT NULL DEFAULT false,
    ADD feature_flags text[] NOT NULL DEFAULT '{}';

-- step
ALTER TABLE carteiro.dashboard_sessions
    ADD read_only boolean NOT NULL DEFAULT false,
    ADD feature_flags text[] NOT NULL DEFAULT '{}';
