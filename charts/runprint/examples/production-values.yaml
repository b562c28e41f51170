# Values for the Kafka of strimzi.yaml and the PostgreSQL of cloudnative-pg.yaml, whose operators make these Secrets.
mode: production
image:
  repository: registry.example.org/runprint

kafka:
  brokers: [events-kafka-bootstrap:9093]
  ca: {existingSecret: events-cluster-ca-cert}
  sasl: {username: runprint-kafka, existingSecret: runprint-kafka}

database:
  existingSecret: profiles-app
  ca: {existingSecret: profiles-ca}

github:
  existingSecret: runprint-github
  appId: "123456"
  webhooks: true

ingress:
  grpc: {enabled: true, host: ingest.example.org, tlsSecret: runprint-public}
  http: {enabled: true, host: runprint.example.org, tlsSecret: runprint-public}
