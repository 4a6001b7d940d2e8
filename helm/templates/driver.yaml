{{- $sandboxes := dict "helper_image" .Values.image "image_pull_secrets" .Values.imagePullSecrets }}
{{- $options := deepCopy .Values.run.options }}
{{- $_ := set $options "kubernetes" (merge (deepCopy .Values.sandboxes) $sandboxes) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-files
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
data: {{ merge (dict "fairtrial.toml" (toToml $options)) .Values.run.files | toJson }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so an upgrade makes a new one, which resumes or extends the run.
  name: {{ .Release.Name }}-driver-{{ .Release.Revision }}
  labels: {{- include "fairtrial.component" (list . "driver") | nindent 4 }}
spec:
  backoffLimit: {{ .Values.run.restarts }}
  podFailurePolicy:
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
      # Bad input would only be bad again.
      - {action: FailJob, onExitCodes: {operator: In, values: [2]}}
  template:
    metadata:
      labels: {{- include "fairtrial.component" (list . "driver") | nindent 8 }}
    spec:
      {{- include "fairtrial.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      # After SIGTERM the driver waits for the paid sessions that are under way.
      terminationGracePeriodSeconds: {{ .Values.run.drainSeconds }}
      affinity:
        # It shares a claim with the head, and most claims attach to one node at a time.
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "fairtrial.component" (list . "head") | nindent 18 }}
      containers:
        - name: driver
          workingDir: /etc/fairtrial
          {{- include "fairtrial.afterTheHead" . | nindent 10 }}
          args:
            # The driver before it may still be clearing up.
            - flock
            - --no-fork
            - /data/driver.lock
            - fairtrial
            - run
            - --config=/etc/fairtrial/fairtrial.toml
            {{- range .Values.run.arguments }}
            - {{ toString . | replace "$" "$$" | toJson }}
            {{- end }}
            - --ray=$(HEAD):6379
            - --sandbox=kubernetes
            - --out=/data/run
            - --yes
          resources: {{ toJson .Values.driver.resources }}
          volumeMounts:
            - {{ include "fairtrial.dataMount" . }}
            - {name: files, mountPath: /etc/fairtrial}
          {{- include "fairtrial.apiKeys" . | nindent 10 }}
          {{- include "fairtrial.container" . | nindent 10 }}
            {{- if .Values.run.waitForInput }}
            - {name: INPUT, value: /data/input}
            {{- end }}
      volumes:
        - {{ include "fairtrial.dataVolume" . }}
        - {name: files, configMap: {name: {{ .Release.Name }}-files}}
