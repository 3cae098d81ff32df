{{/* Converts one of Barge's durations to seconds. Helm parses only Go's units, up to hours. */}}
{{- define "barge.seconds" -}}
{{- $text := toString . -}}
{{- if not (regexMatch `^([0-9]+d)?([0-9.]+(h|m|s|ms))*$` $text) -}}
{{- fail (printf "config: the chart cannot read the duration %q; set execution.shutdown_grace to one such as 20m" $text) -}}
{{- end -}}
{{- $days := regexFind `^[0-9]+d` $text -}}
{{- $rest := toDate "2006-01-02 -0700" "1970-01-01 +0000" | mustDateModify (trimPrefix $days $text | default "0s") | unixEpoch -}}
{{- add $rest (mul 86400 (trimSuffix "d" $days | atoi)) -}}
{{- end -}}

{{/* The grace period of calls in flight at SIGTERM, in seconds. */}}
{{- define "barge.grace" -}}
{{- with (.Values.config.execution).shutdown_grace -}}
  {{- include "barge.seconds" . -}}
{{- else -}}
  {{- $grace := 600 -}}
  {{- range .Values.config.upstreams -}}
    {{- $grace = max $grace (include "barge.seconds" (.timeout | default "0s")) -}}
  {{- end -}}
  {{- $grace -}}
{{- end -}}
{{- end -}}

{{/* Takes a field's name and its value. It prints a dot for each secret that the field refers to. */}}
{{- define "barge.references" -}}
{{- $field := first . -}}
{{- range kindIs "slice" (last .) | ternary (last .) (list (last .)) | compact -}}
  {{- if kindIs "map" . -}}
    {{- include "barge.references" (list $field .key) -}}
  {{- else if regexMatch `^\$\{\w+\}$` (toString .) -}}
    .
  {{- else -}}
    {{- fail (printf "config.%s would put a secret in a ConfigMap; write ${NAME}, and add NAME to envSecret" $field) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Empty if the configuration lists no API key. */}}
{{- define "barge.keys" -}}
{{- include "barge.references" (list "admin_keys" .Values.config.admin_keys) -}}
{{- range $name, $workspace := .Values.config.workspaces -}}
  {{- include "barge.references" (list (printf "workspaces.%s.keys" $name) ($workspace).keys) -}}
{{- end -}}
{{- end -}}

{{- define "barge.config" -}}
{{- $_ := include "barge.references" (list "webhooks.secret" (.Values.config.webhooks).secret) -}}
{{- range $name, $upstream := .Values.config.upstreams -}}
  {{- $_ = include "barge.references" (list (printf "upstreams.%s.api_key" $name) $upstream.api_key) -}}
{{- end -}}
{{- $grace := dict "execution" (dict "shutdown_grace" (printf "%ss" (include "barge.grace" .))) -}}
{{- merge (deepCopy .Values.config) $grace | toYaml -}}
{{- end -}}

{{- define "barge.scheme" -}}
{{- (.Values.config.tls).cert_file | empty | ternary "http" "https" -}}
{{- end -}}
