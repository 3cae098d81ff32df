{{- $scheme := include "barge.scheme" . | upper }}
{{- $scrapeAnnotations := dict }}
{{- if and .Values.metrics.annotations (not .Values.metrics.podMonitor.enabled) }}
{{- $scrapeAnnotations = dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/scheme" (lower $scheme) }}
{{- end }}
{{- range $name, $service := .Values.services }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "barge.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if not ($service.autoscaling).enabled }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "barge.selector" (list $ $name) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "barge.selector" (list $ $name) | nindent 8 }}
      annotations:
        checksum/config: {{ include "barge.config" $ | sha256sum | quote }}
        {{- with merge (dict) $.Values.podAnnotations $scrapeAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      terminationGracePeriodSeconds: {{ add (include "barge.grace" $) 30 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "barge.selector" (list $ $name) | nindent 14 }}
      containers:
        - name: {{ $name }}
          image: {{ printf "%s:%s" $.Values.image.repository $.Values.image.tag | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - serve
            - --services={{ $name }}
            - --config=/etc/barge/barge.yaml
            - --listen=:8080
            - {{ printf "--nats=%s" $.Values.natsURL | quote }}
            {{- range $.Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ quote $.Values.envSecret }}}
          env:
            {{- if not (include "barge.keys" $) }}
            # The pod does not start without it, since each gateway would generate its own key.
            - name: BARGE_API_KEY
              valueFrom:
                secretKeyRef: {name: {{ quote $.Values.envSecret }}, key: BARGE_API_KEY}
            {{- end }}
            {{- if not (hasKey $.Values.env "GOMEMLIMIT") }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- end }}
            {{- /* Helm reads every number as a float, which only toJson prints without an exponent. */}}
            {{- range $variable, $value := $.Values.env }}
            - {name: {{ quote $variable }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # Only readiness depends on NATS: a restart would lose the results that are not yet stored.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if eq $name "gateway" }}
          # Keeps the port open until the Service has stopped sending to it.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson $service.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/barge, readOnly: true}
            - {name: data, mountPath: /data}
            {{- if $.Values.fileSecret }}
            - {name: secrets, mountPath: /etc/barge-secrets, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "barge.name" $ }}-config}
        - name: data
          {{- $.Values.dataVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- with $.Values.fileSecret }}
        - name: secrets
          secret: {secretName: {{ quote . }}}
        {{- end }}
{{- end }}
