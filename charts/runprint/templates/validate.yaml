{{- /* What the schema cannot say in a sentence. All problems are reported at once. */}}
{{- $v := .Values }}{{ $problems := list }}
{{- $agentOnly := eq $v.mode "agent" }}{{ $production := eq $v.mode "production" }}
{{- $hasIngress := or $v.ingress.grpc.enabled $v.ingress.http.enabled }}
{{- $url := $v.agent.ingestUrl }}
{{- $checks := list
  (list (not (has $v.mode (list "trial" "production" "agent")))
    "Set mode to trial, production or agent.")
  (list (not (or $v.image.repository (and $agentOnly $v.agent.image.repository)))
    "Set image.repository to where you pushed the image, such as registry.example.org/runprint.")
  (list (regexMatch "[:@][^/]*$" $v.image.repository)
    "Take the version out of image.repository, and set image.tag or image.digest to it.")
  (list (and $v.image.digest $v.agent.enabled (not $agentOnly) (not $v.agent.image.digest))
    "Set agent.image.digest too: image.digest pins only the services' image.")

  (list (and $production (not $v.kafka.brokers))
    "Set kafka.brokers to your brokers' HOST:PORT, or use mode=trial, which needs no Kafka.")
  (list (and $production (not $v.database.existingSecret))
    "Set database.existingSecret to a Secret that holds PostgreSQL's URL, or use mode=trial, which needs none.")
  (list (and $production $v.commenter.enabled (not $v.github.existingSecret))
    "Set github.existingSecret to a Secret with the App's key or a token, or commenter.enabled=false to post no comments.")
  (list (and (not $production) (or $v.kafka.brokers $v.database.existingSecret))
    "Set mode=production: no other mode uses kafka.brokers or database.existingSecret.")
  (list (ne (empty $v.kafka.sasl.username) (empty $v.kafka.sasl.existingSecret))
    "Set both kafka.sasl.username and kafka.sasl.existingSecret, or neither.")
  (list (and (not $v.kafka.tls) (or $v.kafka.ca.existingSecret $v.kafka.clientCertificate.existingSecret))
    "Set kafka.tls=true to use kafka.ca or kafka.clientCertificate.")

  (list (and (not $v.github.existingSecret) (or $v.github.appId $v.github.clientId $v.github.webhooks))
    "Set github.existingSecret to a Secret made from the folder that `runprint github setup` saved.")
  (list (and $v.github.checkRun (not $v.github.appId))
    "Set github.appId: only an App can keep a check run.")
  (list (and $v.github.clientId (not (include "runprint.publicUrl" .)))
    "Set publicUrl or ingress.http, so that GitHub can send people back after they sign in.")

  (list (ne (empty $v.alerts.webhook.url) (empty $v.alerts.webhook.existingSecret))
    "Set both alerts.webhook.url and alerts.webhook.existingSecret, or neither.")
  (list (and $v.otlp.headers.existingSecret (not $v.otlp.url))
    "Set otlp.url to the collector that otlp.headers is for.")
  (list (and (hasPrefix "http://" $v.otlp.url) (not $v.otlp.allowPlaintext))
    "Use https:// in otlp.url, or set otlp.allowPlaintext=true to send records in the clear.")
  (list (and (or $agentOnly (and $production (not $v.commenter.enabled))) (or $v.alerts.webhook.url $v.alerts.slack.existingSecret $v.otlp.url))
    "Empty alerts and otlp: the commenter sends those, and this release has none.")

  (list (and (not $v.tls.enabled) (or $v.tls.existingSecret $v.tls.clientCa.existingSecret))
    "Set tls.enabled=true to use tls.existingSecret or tls.clientCa.")
  (list (and (not $v.tls.existingSecret) (ne $v.tls.caKey "ca.crt"))
    "Set tls.existingSecret, or leave tls.caKey as ca.crt.")
  (list (and $v.tls.existingSecret $v.tls.extraNames)
    "Put the names into the certificate of tls.existingSecret, and empty tls.extraNames.")
  (list (and $v.tls.clientCa.existingSecret (not $v.agent.clientCertificate.existingSecret))
    "Set agent.clientCertificate.existingSecret: with tls.clientCa, ingest takes no agent without a certificate.")

  (list (and $agentOnly (not $url))
    "Set agent.ingestUrl to the services' ingest, such as https://ingest.example.org.")
  (list (and $agentOnly (not $v.agentToken.existingSecret))
    "Set agentToken.existingSecret to a Secret with a token from `runprint token create`.")
  (list (and $agentOnly (not $v.agent.enabled))
    "Set agent.enabled=true: mode=agent installs nothing else.")
  (list (and $agentOnly $hasIngress)
    "Turn off ingress.grpc and ingress.http: mode=agent has no services.")
  (list (and $url (not (regexMatch "^https?://[^/]" $url)))
    "Set agent.ingestUrl to a URL that starts with https://.")
  (list (and (hasPrefix "http://" $url) (not $v.agent.allowPlaintext))
    "Use https:// in agent.ingestUrl, or set agent.allowPlaintext=true to send the token in the clear.")

  (list (and $v.networkPolicy.enabled $hasIngress (not $v.networkPolicy.clients))
    "Set networkPolicy.clients to the Ingress controller's pods, or it cannot reach the services.")
  (list (and $v.networkPolicy.enabled $v.monitoring.serviceMonitor.enabled (not $v.networkPolicy.monitors))
    "Set networkPolicy.monitors to Prometheus' pods, or it cannot scrape.")
  (list (and $v.monitoring.rules.enabled (not $v.monitoring.serviceMonitor.enabled))
    "Set monitoring.serviceMonitor.enabled=true: the rules need the labels that it adds.")
  (list (and $production $v.profiler.autoscaling.enabled (gt (int $v.profiler.autoscaling.maxReplicas) (int $v.kafka.partitions)))
    "Set profiler.autoscaling.maxReplicas to at most kafka.partitions: more profilers would have no work.")
}}
{{- range $kind, $ingress := $v.ingress }}
  {{- $checks = append $checks (list (and $ingress.enabled (not $ingress.host))
    (printf "Set ingress.%s.host to the name by which clients reach it." $kind)) }}
{{- end }}
{{- range $component := list "ingest" "profiler" "commenter" "api" }}
  {{- $scaling := (get $v $component).autoscaling }}
  {{- $cpu := include "runprint.podValues" (list $ $component) | fromJson | dig "resources" "requests" "cpu" "" }}
  {{- $checks = append $checks (list (gt (int $scaling.minReplicas) (int $scaling.maxReplicas))
    (printf "Set %s.autoscaling.maxReplicas to at least its minReplicas." $component)) }}
  {{- $checks = append $checks (list (and $scaling.enabled (not $cpu))
    (printf "Set %s.resources.requests.cpu, which autoscaling measures against." $component)) }}
{{- end }}
{{- range $v.monitoring.rules.disabled }}
  {{- $checks = append $checks (list (not (contains (printf "alert: %s\n" .) ($.Files.Get "files/alerts.yaml")))
    (printf "Take %s out of monitoring.rules.disabled: there is no such alert." .)) }}
{{- end }}

{{- /* The chart sets these by variables, which would silently win. */}}
{{- $owners := dict
  "^kafka-(brokers|prefix|partitions|tls|username|sasl-mechanism|.*-file)$" "kafka"
  "^(database|data-dir)$" "mode and database"
  "^(github-(url|api-url|app-id|client-id|token|.*-file)|webhook-secret-file|check-run)$" "github"
  "^(tls-.*|allow-plaintext)$" "tls"
  "^alert-" "alerts"
  "^otlp-" "otlp"
  "-listen$" "listenAddress"
  "^(agent-)?token-file$" "agentToken"
  "^log(-format)?$" "log"
  "^public-url$" "publicUrl"
  "^(ingest|name|scope|(pin|state|pod-logs)-dir|hook-socket|startup-taint|(ca|client-.*)-file)$" "agent" }}
{{- range $place, $settings := dict "settings" $v.settings "agent.settings" $v.agent.settings }}
  {{- range $flag, $_ := $settings }}
    {{- $checks = append $checks (list (not (regexMatch "^[a-z][a-z0-9-]*$" $flag))
      (printf "Write %s.%s as its flag is spelt, without the leading dashes." $place $flag)) }}
    {{- range $pattern, $owner := $owners }}
      {{- $checks = append $checks (list (regexMatch $pattern $flag)
        (printf "Take %s out of %s, and set the values of %s instead." $flag $place $owner)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $checks = append $checks (list (get $v.agent.settings "dedicated-host")
  "Take dedicated-host out of agent.settings: it would put other pods' traffic into a job's profile.") }}

{{- range $checks }}{{ if first . }}{{ $problems = append $problems (last .) }}{{ end }}{{ end }}
{{- if $problems }}{{ fail (print "\n" (join "\n" $problems)) }}{{ end }}
