# PostgreSQL for Runprint, with the CloudNativePG operator. Apply it in the release's namespace.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: profiles
spec:
  instances: 3
  storage: {size: 50Gi}
  bootstrap:
    initdb: {database: runprint, owner: runprint}
