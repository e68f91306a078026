-- Signatures, OAuth and templates that an earlier release would misread.

-- An endpoint that signs with Ed25519 has a `public_key`, whose private half is in `secrets`. `gated_features` names the
-- features below that it uses, since SQL cannot look into what is encrypted or parse a template.
ALTER TABLE carteiro.endpoints ADD public_key text, ADD gated_features text[] NOT NULL DEFAULT '{}';

DO $$
DECLARE
    feature text;
BEGIN
    FOREACH feature IN ARRAY ARRAY[
        'an Ed25519 key',
        'a secret in base64url',
        'OAuth with parameters or basic_raw or certificate',
        'a filter with a number or an escaped dot in a path',
        'a template with shift or a quoted value or a final slash'
    ] LOOP
        CALL carteiro.add_feature(feature, 22, format(
            'SELECT FROM carteiro.endpoints WHERE gated_features <> ''{}'' AND %L = ANY (gated_features) AND deleted_at IS NULL',
            feature));
    END LOOP;
END $$;

-- An earlier release cannot read such a profile, even to list it.
CALL carteiro.add_feature('an hmac with more than header and prefix and encoding', 22,
    $$SELECT FROM carteiro.profiles WHERE rules -> 'hmac' ?| '{algorithm,signed,value,separator,timestamp_header}'$$);

-- step
CREATE INDEX CONCURRENTLY endpoints_gated ON carteiro.endpoints (id) WHERE gated_features <> '{}';
