{{- $monitor := .Values.metrics.podMonitor }}
{{- if $monitor.enabled }}
# It selects pods and not a Service, because every service has metrics, and a pod that is not ready must be scraped too.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "barge.metadata" (list . "metrics") | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: barge
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  podMetricsEndpoints:
    - port: http
      scheme: {{ include "barge.scheme" . }}
      {{- with $monitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
{{- end }}
