{{- define "carteiro.scrape" -}}
- port: ops
  path: /metrics
  interval: {{ .Values.metrics.interval }}
  relabelings:
    - {action: replace, targetLabel: job, replacement: {{ include "carteiro.job" . | quote }}}
{{- end }}

{{- $this := list . "metrics" }}
{{- if and .Values.metrics.serviceMonitor.enabled .Values.metrics.podMonitor.enabled }}
{{- fail "enable metrics.serviceMonitor or metrics.podMonitor, not both: every counter would be counted twice" }}
{{- end }}
{{- if .Values.metrics.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "carteiro.metadata" $this | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is not ready is the one most worth watching.
  publishNotReadyAddresses: true
  selector:
    {{- include "carteiro.releaseSelector" $this | nindent 4 }}
  ports:
    - {name: ops, port: 9464, targetPort: ops}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "carteiro.metadata" $this | nindent 2 }}
    {{- with .Values.metrics.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "carteiro.selector" $this | nindent 6 }}
  endpoints:
    {{- include "carteiro.scrape" . | nindent 4 }}
{{- else if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "carteiro.metadata" $this | nindent 2 }}
    {{- with .Values.metrics.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "carteiro.releaseSelector" $this | nindent 6 }}
  podMetricsEndpoints:
    {{- include "carteiro.scrape" . | nindent 4 }}
{{- end }}
