# Each screen needs http.host = "0.0.0.0" to be scraped from another machine.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: passerby
    static_configs:
      - targets: ["screen-001.example:8577", "screen-002.example:8577"]
        labels:
          site: mall
