apiVersion: v1
kind: Service
metadata:
  {{- include "carteiro.metadata" (list . "api") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "carteiro.selector" (list . "api") | nindent 4 }}
  # The ops port has no authentication, so it is not in the Service that the world may reach.
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
