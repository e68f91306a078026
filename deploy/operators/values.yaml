# Chart values for the two manifests beside this file.
# The Secret `carteiro` then needs only CARTEIRO_ENCRYPTION_KEYS and CARTEIRO_OPERATOR_KEY.
existingSecret: carteiro
secretRefs:
  CARTEIRO_DATABASE_URL: {name: carteiro-postgres-app, key: uri}
  CARTEIRO_AMQP_URL: {name: carteiro-rabbitmq-default-user, key: connection_string}
caSecret: {name: carteiro-postgres-ca, key: ca.crt}
postgres:
  # The operator's URL has no sslmode, and so would check nothing.
  urlQuery: sslmode=verify-full
  connections: 197
