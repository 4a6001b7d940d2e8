{{- if not .Values.volume.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
  {{- if .Values.volume.keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote .Values.volume.size }}}
  {{- if kindIs "string" .Values.volume.storageClass }}
  storageClassName: {{ quote .Values.volume.storageClass }}
  {{- end }}
{{- end }}
