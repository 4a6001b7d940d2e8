apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-workers
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.workers.replicas }}
  selector:
    matchLabels: {{- include "fairtrial.component" (list . "worker") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fairtrial.component" (list . "worker") | nindent 8 }}
      annotations:
        # New keys reach only new pods.
        fairtrial.keys: {{ toJson .Values.apiKeys | sha256sum | trunc 8 | quote }}
    spec:
      {{- include "fairtrial.pod" . | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-worker
      containers:
        - name: worker
          {{- include "fairtrial.afterTheHead" . | nindent 10 }}
          args:
            - python
            - -m
            - fairtrial.runner.cluster.ray_node
            - --join=$(HEAD):6379
            - --ip=$(POD_IP)
            - --cpus={{ .Values.workers.cpus }}
          resources: {{ toJson .Values.workers.resources }}
          {{- include "fairtrial.apiKeys" . | nindent 10 }}
          {{- include "fairtrial.container" . | nindent 10 }}
            - {name: FAIRTRIAL_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: FAIRTRIAL_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
