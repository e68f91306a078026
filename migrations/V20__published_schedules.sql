-- A profile whose schedule is somebody's published policy does not catch up unless its endpoint asks to. That is now a
-- rule of the profile, and no statement knows one by its name.
UPDATE carteiro.profiles SET rules = rules || '{"keeps_to_schedule": true}' WHERE name IN ('qitech', 'malvo');

CREATE FUNCTION carteiro.keeps_to_schedule(profile text) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM carteiro.profiles WHERE name = profile AND rules ? 'keeps_to_schedule');

CREATE OR REPLACE FUNCTION carteiro.catch_up_every(seconds int, profile text, setting float8) RETURNS interval
LANGUAGE sql STABLE
RETURN nullif(coalesce(seconds, CASE WHEN setting > 0 AND NOT carteiro.keeps_to_schedule(profile) THEN setting END), 0)
       * interval '1 second';
