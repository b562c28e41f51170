# Each test has the series of one fault beside healthy ones, and lists all that fires.
rule_files: [../../../../charts/runprint/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: processes and their dependencies
    interval: 1m
    input_series:
      - {series: 'up{job="runprint", pod="down"}', values: 0x10}
      - {series: 'up{job="runprint", pod="restarted"}', values: 1x6 0 0 0 0}
      - {series: 'up{job="other", pod="theirs"}', values: 0x10}
      - {series: 'runprint_dependency_up{job="runprint", dependency="store"}', values: 0x10}
      - {series: 'runprint_dependency_up{job="runprint", dependency="log"}', values: 1x10}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="RunprintDown", pod="down"}'}
          - {value: 1, labels: '{alertname="RunprintDependencyDown", dependency="store"}'}

  - name: an agent that gets nothing through, and one that gets some through
    interval: 1m
    input_series:
      - {series: 'runprint_agent_uplink_failures_total{job="runprint", pod="cut", code="Unavailable"}', values: 0+6x20}
      - {series: 'runprint_agent_uplink_failures_total{job="runprint", pod="flaky", code="Unavailable"}', values: 0+6x20}
      - {series: 'runprint_agent_batches_sent_total{job="runprint", pod="flaky"}', values: 0+60x20}
      - {series: 'runprint_agent_spool_bytes{job="runprint", pod="cut"}', values: 0+2x20}
      - {series: 'runprint_agent_spool_limit_bytes{job="runprint", pod="cut"}', values: 100x20}
      - {series: 'runprint_agent_spool_bytes{job="runprint", pod="flaky"}', values: 10x20}
      - {series: 'runprint_agent_spool_limit_bytes{job="runprint", pod="flaky"}', values: 100x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="RunprintAgentCannotSend", pod="cut"}'}
          - {value: 1, labels: '{alertname="RunprintAgentSpoolFilling", pod="cut"}'}

  - name: a first count and a later one fire, and then pass
    interval: 1m
    input_series:
      - {series: 'runprint_agent_gaps_total{job="runprint", kind="GAP_KIND_EVENTS_LOST"}', values: _x70 1x80}
      - {series: 'runprint_agent_gaps_total{job="runprint", kind="GAP_KIND_SPOOL_FULL"}', values: 1x70 2x80}
      - {series: 'runprint_agent_gaps_total{job="runprint", kind="GAP_KIND_DAEMON_NOT_FOLLOWED"}', values: 0+1x150}
      - {series: 'runprint_agent_batches_dropped_total{job="runprint", reason="refused"}', values: _x70 1x80}
      - {series: 'runprint_credential_reloads_total{job="runprint", outcome="failed"}', values: _x70 1x80}
      - {series: 'runprint_credential_reloads_total{job="runprint", outcome="ok"}', values: 0+1x150}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples:
          - {value: 1, labels: '{alertname="RunprintAgentLosesEvents", kind="GAP_KIND_EVENTS_LOST"}'}
          - {value: 1, labels: '{alertname="RunprintAgentLosesEvents", kind="GAP_KIND_SPOOL_FULL"}'}
          - {value: 1, labels: '{alertname="RunprintAgentDropsBatches", reason="refused"}'}
          - {value: 1, labels: '{alertname="RunprintCredentialNotReloaded", outcome="failed"}'}
      - {expr: *firing, eval_time: 140m, exp_samples: []}

  - name: the pipeline, stuck in one namespace and well in another
    interval: 1m
    input_series:
      - {series: 'runprint_ingest_envelopes_total{job="runprint", namespace="stuck"}', values: 0+60x60}
      - {series: 'runprint_ingest_refused_requests_total{job="runprint", namespace="stuck", reason="overloaded"}', values: 0+1x60}
      - {series: 'runprint_profiler_lag_records{job="runprint", namespace="stuck", partition="0"}', values: 600x60}
      - {series: 'runprint_profiler_lag_records{job="runprint", namespace="stuck", partition="1"}', values: 600x60}
      - {series: 'runprint_profiler_sealed_total{job="runprint", namespace="stuck", complete="false"}', values: 0+1x60}
      - {series: 'runprint_profiler_sealed_total{job="runprint", namespace="stuck", complete="true"}', values: 0+1x60}
      - {series: 'runprint_commenter_tasks_total{job="runprint", namespace="stuck", outcome="failed"}', values: 0+1x60}
      - {series: 'runprint_export_failing{job="runprint", namespace="stuck", outlet="slack"}', values: 1x60}
      - {series: 'runprint_export_failing{job="runprint", namespace="well", outlet="slack"}', values: 0x60}
      - {series: 'runprint_ingest_envelopes_total{job="runprint", namespace="well"}', values: 0+60x60}
      - {series: 'runprint_profiler_records_total{job="runprint", namespace="well"}', values: 0+60x60}
      - {series: 'runprint_profiler_lag_records{job="runprint", namespace="well", partition="0"}', values: 600x60}
      - {series: 'runprint_profiler_sealed_total{job="runprint", namespace="well", complete="false"}', values: 0+1x60}
      - {series: 'runprint_profiler_sealed_total{job="runprint", namespace="well", complete="true"}', values: 0+9x60}
      - {series: 'runprint_commenter_tasks_total{job="runprint", namespace="well", outcome="done"}', values: 0+9x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {value: 1, labels: '{alertname="RunprintIngestRefusesRequests", namespace="stuck", reason="overloaded"}'}
          - {value: 1, labels: '{alertname="RunprintProfilerLags", namespace="stuck"}'}
          - {value: 1, labels: '{alertname="RunprintProfilerIdle", namespace="stuck"}'}
          - {value: 1, labels: '{alertname="RunprintManyIncompleteProfiles", namespace="stuck"}'}
          - {value: 1, labels: '{alertname="RunprintCommenterFails", namespace="stuck", outcome="failed"}'}
          - {value: 1, labels: '{alertname="RunprintExportFails", namespace="stuck", outlet="slack"}'}
