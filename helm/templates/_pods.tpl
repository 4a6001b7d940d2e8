{{- define "fairtrial.labels" -}}
app.kubernetes.io/name: fairtrial
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list: the root context and the component. */}}
{{- define "fairtrial.component" -}}
{{ include "fairtrial.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "fairtrial.head" -}}
{{ .Release.Name }}-head.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "fairtrial.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* It ends inside the list of variables. */}}
{{- define "fairtrial.container" -}}
image: {{ quote .Values.image }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
env:
  - {name: HEAD, value: {{ include "fairtrial.head" . | quote }}}
  - {name: RAY_AUTH_MODE, value: token}
  - name: RAY_AUTH_TOKEN
    valueFrom:
      secretKeyRef:
        name: {{ .Values.rayTokenSecret | default (print .Release.Name "-ray") | quote }}
        key: token
  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
{{- end }}

{{- define "fairtrial.apiKeys" -}}
envFrom:
  - secretRef: {name: {{ .Values.apiKeysSecret | default (print .Release.Name "-api-keys") | quote }}}
{{- end }}

{{/* A command that waits for the head, then runs the container's arguments. */}}
{{- define "fairtrial.afterTheHead" -}}
command: [bash, -c, {{ .Files.Get "files/after_the_head.sh" | replace "$" "$$" | toJson }}, bash]
{{- end }}

{{- define "fairtrial.dataMount" -}}
{name: data, mountPath: /data, subPath: {{ printf "%s-%s" .Release.Namespace .Release.Name | quote }}}
{{- end }}

{{- define "fairtrial.dataVolume" -}}
{name: data, persistentVolumeClaim: {claimName: {{ .Values.volume.existingClaim | default .Release.Name | quote }}}}
{{- end }}
