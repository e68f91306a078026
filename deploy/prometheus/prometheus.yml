global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: carteiro
    # Compose answers with every replica's address, so `--scale worker=3` needs no change here.
    dns_sd_configs:
      - {names: [api, worker], type: A, port: 9464, refresh_interval: 15s}
