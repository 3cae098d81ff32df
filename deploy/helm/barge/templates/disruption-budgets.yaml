{{- range $name, $_ := .Values.services }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "barge.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  # No pod is ready while NATS is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "barge.selector" (list $ $name) | nindent 6 }}
{{- end }}
