{{- range $component := list "api" "worker" (ternary "relay" "" .Values.relay.enabled) | compact }}
{{- $this := list $ $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "carteiro.metadata" $this | nindent 2 }}
spec:
  {{- if eq $component "relay" }}
  # Rows wait safely in the outbox, so a second relay would only cost connections.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  {{- if or (eq $component "api") (eq $.Values.worker.autoscaling.mode "none") }}
  replicas: {{ int (get $.Values $component).replicas }}
  {{- end }}
  minReadySeconds: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- include "carteiro.selector" $this | nindent 6 }}
  template:
    {{- include "carteiro.pod" $this | nindent 4 }}
{{- end }}
