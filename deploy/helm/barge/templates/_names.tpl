{{/* Short enough to take a service's name within 63 characters. */}}
{{- define "barge.name" -}}
{{- contains "barge" .Release.Name | ternary .Release.Name (printf "%s-barge" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes the root and a service's name. */}}
{{- define "barge.selector" -}}
app.kubernetes.io/name: barge
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes the root and a service's name. */}}
{{- define "barge.metadata" -}}
name: {{ include "barge.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "barge.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}
