{{/* Short enough that every suffix still fits a 63-character name. */}}
{{- define "carteiro.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-carteiro" .Release.Name) (contains "carteiro" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "carteiro.job" -}}
{{- .Values.metrics.job | default (printf "%s/%s" .Release.Namespace (include "carteiro.fullname" .)) -}}
{{- end }}

{{/* The templates below take (list ROOT COMPONENT). */}}

{{- define "carteiro.name" -}}
{{ include "carteiro.fullname" (first .) }}-{{ last . }}
{{- end }}

{{- define "carteiro.releaseSelector" -}}
app.kubernetes.io/name: carteiro
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "carteiro.selector" -}}
{{ include "carteiro.releaseSelector" . }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Ends in the labels, so that a caller can add its own. */}}
{{- define "carteiro.metadata" -}}
{{- $root := first . -}}
name: {{ include "carteiro.name" . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "carteiro.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "carteiro-%s" $root.Chart.Version | replace "+" "_" }}
{{- end }}
