apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-head
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
spec:
  selector: {{- include "fairtrial.component" (list . "head") | nindent 4 }}
  ports:
    - {name: gcs, port: 6379}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-head
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "fairtrial.component" (list . "head") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fairtrial.component" (list . "head") | nindent 8 }}
    spec:
      {{- include "fairtrial.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: head
          command: [python, -m, fairtrial.runner.cluster.ray_node]
          args: [--ip=$(POD_IP), --port=6379, --cpus=0, --ready-file=/tmp/ready]
          readinessProbe:
            exec: {command: [test, -e, /tmp/ready]}
            periodSeconds: 3
            timeoutSeconds: 10
          resources: {{ toJson .Values.head.resources }}
          # The run is read through this pod, which outlives the driver.
          volumeMounts: [{{ include "fairtrial.dataMount" . }}]
          {{- include "fairtrial.container" . | nindent 10 }}
      volumes: [{{ include "fairtrial.dataVolume" . }}]
