{{- with .Values.metrics.dashboards }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "carteiro.metadata" (list $ "dashboards") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  {{- ($.Files.Glob "files/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
