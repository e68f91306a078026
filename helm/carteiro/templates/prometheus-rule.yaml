{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "carteiro.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $.Files.Get "files/alerts.yml"
    | replace "job=\"carteiro\"" (printf "job=%q" (include "carteiro.job" $))
    | replace "docs/runbook.md" .runbookUrl
    | nindent 2 }}
{{- end }}
{{- end }}
