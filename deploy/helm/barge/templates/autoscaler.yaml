{{- $executor := .Values.services.executor }}
{{- if $executor.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "barge.metadata" (list . "executor") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "barge.name" . }}-executor}
  minReplicas: {{ $executor.replicas }}
  maxReplicas: {{ $executor.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $executor.autoscaling.cpuUtilization }}}
{{- end }}
