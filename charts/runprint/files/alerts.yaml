# Prometheus rules. They expect the label job="runprint", and `pod` on each target.
#
# A counter appears with its first count, which increase() does not see. Where one count matters, the rule
# also fires for a series that is new.
groups:
  - name: runprint
    rules:
      - alert: RunprintDown
        expr: up{job="runprint"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} does not answer. If it is an agent, its node's jobs go unrecorded."

      - alert: RunprintDependencyDown
        expr: runprint_dependency_up{job="runprint"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} cannot use its {{ $labels.dependency }}. Its log has the cause."

      - alert: RunprintAgentCannotSend
        expr: |
          sum without (code) (rate(runprint_agent_uplink_failures_total{job="runprint"}[5m])) > 0
          unless rate(runprint_agent_batches_sent_total{job="runprint"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot send its events. It keeps them until its queue on disk is full."

      - alert: RunprintAgentSpoolFilling
        expr: runprint_agent_spool_bytes{job="runprint"} > 0.25 * runprint_agent_spool_limit_bytes{job="runprint"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }}'s queue on disk is over a quarter full. From half on, jobs lose events."

      - alert: RunprintAgentLosesEvents
        expr: |
          increase(runprint_agent_gaps_total{job="runprint", kind=~"GAP_KIND_(EVENTS_LOST|TRACKING_FAILED|SPOOL_FULL)"}[15m]) > 0
          or runprint_agent_gaps_total{job="runprint", kind=~"GAP_KIND_(EVENTS_LOST|TRACKING_FAILED|SPOOL_FULL)"} > 0
          unless runprint_agent_gaps_total{job="runprint"} offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} left a profile incomplete: {{ $labels.kind }}."

      - alert: RunprintAgentDropsBatches
        expr: |
          increase(runprint_agent_batches_dropped_total{job="runprint"}[15m]) > 0
          or runprint_agent_batches_dropped_total{job="runprint"} > 0
          unless runprint_agent_batches_dropped_total{job="runprint"} offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} dropped batches: {{ $labels.reason }}."

      - alert: RunprintIngestRefusesRequests
        expr: sum by (job, namespace, reason) (rate(runprint_ingest_refused_requests_total{job="runprint"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Ingest keeps refusing requests: {{ $labels.reason }}."

      - alert: RunprintProfilerLags
        expr: sum by (job, namespace) (runprint_profiler_lag_records{job="runprint"}) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The profilers are behind, so comments are late. Add replicas, or look at the database.

      - alert: RunprintProfilerIdle
        expr: |
          sum by (job, namespace) (rate(runprint_ingest_envelopes_total{job="runprint"}[5m])) > 0
          unless sum by (job, namespace) (rate(runprint_profiler_records_total{job="runprint"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Batches arrive, and no profiler reads them.

      - alert: RunprintManyIncompleteProfiles
        expr: |
          sum by (job, namespace) (increase(runprint_profiler_sealed_total{job="runprint", complete="false"}[1h])) > 5
          and sum by (job, namespace) (increase(runprint_profiler_sealed_total{job="runprint", complete="false"}[1h]))
            > 0.2 * sum by (job, namespace) (increase(runprint_profiler_sealed_total{job="runprint"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the last hour's profiles are incomplete. Their comments say why.

      - alert: RunprintCommenterFails
        expr: sum by (job, namespace, outcome) (rate(runprint_commenter_tasks_total{job="runprint", outcome!="done"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The commenter's work keeps ending as {{ $labels.outcome }}, so comments are late."

      - alert: RunprintExportFails
        expr: max by (job, namespace, outlet) (runprint_export_failing{job="runprint"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Nothing can be delivered to {{ $labels.outlet }}, so alerts are waiting."

      - alert: RunprintCredentialNotReloaded
        expr: |
          increase(runprint_credential_reloads_total{job="runprint", outcome="failed"}[1h]) > 0
          or runprint_credential_reloads_total{job="runprint", outcome="failed"} > 0
          unless runprint_credential_reloads_total{job="runprint"} offset 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot read a changed certificate or token, and goes on with the old one."
