{{- if not .Values.rayTokenSecret }}
{{- $name := print .Release.Name "-ray" }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace $name | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 64 | b64enc) $earlier | quote }}
{{- end }}
{{- if not .Values.apiKeysSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-api-keys
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
stringData: {{ toJson .Values.apiKeys }}
{{- end }}
