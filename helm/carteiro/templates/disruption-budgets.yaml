{{- range $component := list "api" "worker" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "carteiro.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ (get $.Values $component).maxUnavailable }}
  # While Postgres is down no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "carteiro.selector" (list $ $component) | nindent 6 }}
{{- end }}
