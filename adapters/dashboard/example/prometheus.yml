global:
  scrape_interval: 5s
scrape_configs:
  - job_name: example
    static_configs:
      - targets: ["127.0.0.1:2112"]
