apiVersion: 1
providers:
  - name: carteiro
    type: file
    options: {path: /etc/grafana/dashboards}
