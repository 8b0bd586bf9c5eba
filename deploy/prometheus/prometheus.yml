# The user needs the "monitoring" tag.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: leveret
    scrape_interval: 15s
    basic_auth:
      username: prometheus
      password_file: leveret-password
    static_configs:
      - targets: ["127.0.0.1:15672"]
