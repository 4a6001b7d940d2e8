# For `make bench` on a cluster of one node that provisions no volumes.
apiVersion: v1
kind: PersistentVolume
metadata: {name: NAMESPACE}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: NAMESPACE, name: bench}
  hostPath: {path: /var/tmp}
