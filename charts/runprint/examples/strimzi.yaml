# Kafka for Runprint, with the Strimzi operator 0.49 or later. Apply it in the release's namespace.
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: brokers
  labels: {strimzi.io/cluster: events}
spec:
  replicas: 3
  roles: [controller, broker]
  storage: {type: persistent-claim, size: 50Gi, deleteClaim: false}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: events
spec:
  kafka:
    listeners:
      - name: tls
        port: 9093
        type: internal
        tls: true
        authentication: {type: scram-sha-512}
    authorization: {type: simple}
    config:
      auto.create.topics.enable: false
      offsets.topic.replication.factor: 3
      min.insync.replicas: 2
  entityOperator:
    userOperator: {}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: runprint-kafka
  labels: {strimzi.io/cluster: events}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: runprint, patternType: prefix}
        operations: [Create, Describe, DescribeConfigs, Read, Write]
      - resource: {type: group, name: runprint, patternType: prefix}
        operations: [Describe, Read]
