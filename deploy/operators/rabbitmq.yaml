# RabbitMQ under its Cluster Operator. It writes the Secret carteiro-rabbitmq-default-user.
# It holds only wake-ups, so it is small and needs no backup.
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: carteiro-rabbitmq
spec:
  replicas: 3 # quorum queues need a majority
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 1Gi}
  persistence:
    storage: 10Gi
  rabbitmq:
    # The default log of 512 MB is held in memory too, and would not fit in 1 GiB.
    additionalConfig: |
      raft.wal_max_size_bytes = 64000000
