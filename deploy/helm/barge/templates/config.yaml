apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "barge.metadata" (list . "config") | nindent 2 }}
data:
  barge.yaml: |
    {{- include "barge.config" . | nindent 4 }}
