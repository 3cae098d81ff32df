apiVersion: v1
kind: Service
metadata:
  {{- include "barge.metadata" (list . "gateway") | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
  selector:
    {{- include "barge.selector" (list . "gateway") | nindent 4 }}
