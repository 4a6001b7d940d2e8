apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-sandboxes
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {fairtrial.sealed: "true"}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-ray
  labels: {{- include "fairtrial.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "fairtrial.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "fairtrial.labels" . | nindent 14 }}
