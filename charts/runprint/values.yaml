# No value is a secret: each `existingSecret` names a Secret in the release's namespace.

# trial:      one pod on SQLite and the embedded log, with a volume
# production: four Deployments on your Kafka and PostgreSQL
# agent:      only the agents, for services that run elsewhere
mode: trial

image:
  # Required, such as registry.example.org/runprint.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# What every object's name starts with. Default: from the release's name.
fullnameOverride: ""

# Where people open the report pages, for the comment's links. Default: from ingress.http.host.
publicUrl: ""

# Any other flag of the services, without its dashes, such as `compare: base` or `ignore-job: [deploy]`.
settings: {}

log:
  filter: ""
  # json or text
  format: json

# Use "[::]" where pods have IPv6 addresses.
listenAddress: 0.0.0.0

# TLS on every port of the services.
tls:
  # Turn it off only where a service mesh encrypts.
  enabled: true
  # With tls.crt and tls.key, valid for NAME-ingest.NAMESPACE.svc. Default: made at install, with its own authority.
  existingSecret: ""
  # The key of that Secret that holds the authority. Empty for a public one.
  caKey: ca.crt
  # More host names and addresses for the certificate that is made at install.
  extraNames: []
  # If set, agents and Query clients need a certificate from this authority.
  clientCa: {existingSecret: "", key: ca.crt}

# The token that agents send. Default: made at install. In `agent` mode it is required.
agentToken: {existingSecret: "", key: token}

github:
  # For an App: app-key.pem, webhook-secret and client-secret, as `runprint github setup` saves them.
  # Without appId: a user's `token`.
  existingSecret: ""
  appId: ""
  # The App's client id, with which people sign in to the report pages.
  clientId: ""
  # For Enterprise Server, such as https://github.example.org.
  url: ""
  apiUrl: ""
  ca: {existingSecret: "", key: ca.crt}
  # Take webhooks at /github/webhook. Without them, GitHub is polled.
  webhooks: false
  checkRun: false

# Where alerts about runs with no pull request are sent. The commenter sends them.
alerts:
  # Signed JSON. The Secret holds what it is signed with.
  webhook: {url: "", existingSecret: "", key: secret}
  # The Secret holds the URL of an incoming webhook of Slack.
  slack: {existingSecret: "", key: url}

# An OTLP/HTTP collector, which gets activities and alerts as logs.
otlp:
  url: ""
  # NAME=VALUE on each line.
  headers: {existingSecret: "", key: headers}
  # Allow a url that starts with http://.
  allowPlaintext: false

# For production mode.
kafka:
  brokers: []
  # What the names of the topics and the consumer group start with.
  prefix: runprint
  # Of the events topic, when it is created. At most so many profilers share the work.
  partitions: 12
  tls: true
  ca: {existingSecret: "", key: ca.crt}
  clientCertificate: {existingSecret: "", certKey: tls.crt, keyKey: tls.key}
  # For OAUTHBEARER these are the client's id and secret, and `settings` takes kafka-oauth-url.
  sasl: {username: "", mechanism: SCRAM-SHA-512, existingSecret: "", key: password}

# For production mode.
database:
  # Holds postgres://USER:PASSWORD@HOST/DATABASE.
  existingSecret: ""
  key: uri
  # verify-full, verify-ca, require or disable. An sslmode in the URL wins.
  sslMode: verify-full
  ca: {existingSecret: "", key: ca.crt}
  clientCertificate: {existingSecret: "", certKey: tls.crt, keyKey: tls.key}

# In production mode, a Job migrates the schema and creates the topics before each install and upgrade.
migration:
  enabled: true
  deadlineSeconds: 240

# For every pod but the agent's. Set the same key under trial, ingest, profiler, commenter or api to override one.
defaults:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  serviceAccountName: ""
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  # Default: replicas prefer different nodes and zones.
  topologySpreadConstraints: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

trial:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  # It stays after `helm uninstall`. SQLite needs a block device or a local disk, and not NFS.
  persistence:
    size: 10Gi
    storageClass: ""
    existingClaim: ""

ingest:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, targetCPUUtilizationPercentage: 70}
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}

profiler:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, targetCPUUtilizationPercentage: 70}
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

commenter:
  # Without it, jobs are recorded and no comment is posted.
  enabled: true
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 4, targetCPUUtilizationPercentage: 70}
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}

api:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, targetCPUUtilizationPercentage: 70}
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}

# They have the same names in both modes: NAME-ingest:7410, NAME-query:7411, NAME-pages:7412, NAME-webhooks:7413.
service:
  ingest: {type: ClusterIP, annotations: {}}
  query: {type: ClusterIP, annotations: {}}
  pages: {type: ClusterIP, annotations: {}}
  webhooks: {type: ClusterIP, annotations: {}}

ingress:
  # Ingest, for agents outside the cluster, and Query.
  grpc: {enabled: false, className: "", host: "", tlsSecret: "", pathType: Prefix, annotations: {}}
  # The report pages, and webhooks.
  http: {enabled: false, className: "", host: "", tlsSecret: "", pathType: Prefix, annotations: {}}

# Each list holds NetworkPolicy peers. This release's agents and test may always reach ingest.
networkPolicy:
  enabled: false
  # May reach ingest, Query, the pages and webhooks: the Ingress controller, other agents.
  clients: []
  # May scrape metrics.
  monitors: []
  # NetworkPolicy rules. If there are any, the services reach only those and DNS.
  egress: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  rules: {enabled: false, labels: {}, disabled: []}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

agent:
  enabled: true
  # Default: image.repository with "-agent" after it, and image.tag.
  image: {repository: "", tag: "", digest: ""}
  # Default: this release's ingest. In `agent` mode it is required.
  ingestUrl: ""
  # Allow an ingestUrl that starts with http://.
  allowPlaintext: false
  # The authority of ingest's certificate. Default: that of this release.
  ca: {existingSecret: "", key: ca.crt}
  clientCertificate: {existingSecret: "", certKey: tls.crt, keyKey: tls.key}
  # Agents report under their node's name. Put something before it where two clusters have the same names.
  namePrefix: ""
  # Any other flag of `runprint-agent run`.
  settings:
    # It holds all that the node's jobs do while the agent is being upgraded.
    ring-kib: 16384
  # Have new nodes register with this taint. The agent takes it off once it records.
  startupTaint:
    enabled: false
    key: startup-taint.cluster-autoscaler.kubernetes.io/runprint
    # An admission policy, by which each agent can change nothing but that taint of its own node.
    confine: true
  # On the node.
  hostPaths:
    # The cgroup to watch. It must hold the runners' pods.
    cgroup: /sys/fs/cgroup
    bpf: /sys/fs/bpf
    state: /var/lib/runprint-agent
    podLogs: /var/log/pods
    # Holds the socket for the step summary's hook.
    hook: /run/runprint
  maxUnavailable: 10%
  resources:
    # On a node that its jobs saturate, this is all the CPU that the agent gets. Raise it for large nodes.
    requests: {cpu: 100m, memory: 96Mi}
    limits: {memory: 512Mi}
  podSecurityContext:
    runAsUser: 0
    runAsGroup: 0
    seccompProfile: {type: RuntimeDefault}
    # The runtimes' own profiles forbid reading another container's files through /proc.
    appArmorProfile: {type: Unconfined}
    seLinuxOptions: {type: spc_t}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
      add: [BPF, PERFMON, NET_ADMIN, SYS_PTRACE, DAC_READ_SEARCH]
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
