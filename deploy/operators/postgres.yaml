# Postgres under CloudNativePG. It writes the Secrets carteiro-postgres-app and carteiro-postgres-ca.
# Add backups before you rely on it, and put no transaction-mode Pooler in front.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: carteiro-postgres
spec:
  instances: 3
  bootstrap:
    initdb: {database: carteiro, owner: carteiro}
  postgresql:
    # A failover to a replica that lags would lose events that publishers were told are recorded.
    synchronous: {method: any, number: 1}
    parameters:
      max_connections: "200"
      max_locks_per_transaction: "256"
      shared_buffers: 1GB
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}
  storage:
    size: 100Gi
