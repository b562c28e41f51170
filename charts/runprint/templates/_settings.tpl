{{/*
How each program is set up. The two definitions below fill `.into` with:
  flags    a flag's value, which becomes its RUNPRINT_* variable
  files    a flag's Secret and key, which become a file of that name; a third item names another variable
  env      other variables
So `kubectl exec … runprint token create` needs no flags, and a pod has only the secrets that it uses.
*/}}

{{/* Takes (dict "root" $ "component" NAME "into" DICT). */}}
{{- define "runprint.serviceSettings" -}}
{{- $ := .root }}{{ $v := $.Values }}{{ $is := dict .component true }}
{{- $flags := dict "log-format" $v.log.format "log" $v.log.filter }}
{{- $files := dict }}{{ $env := list }}{{ $plaintext := false }}
{{- $listens := not (or $is.migrate $is.test) }}

{{- if $listens }}
  {{- $_ := set $flags "metrics-listen" (print $v.listenAddress ":9464") }}
  {{- $listenFlags := dict "ingest" "ingest-listen" "query" "api-listen" "pages" "web-listen" "webhooks" "webhook-listen" }}
  {{- range $name, $port := include "runprint.ports" $ | fromJson }}
    {{- if get $is $port.component }}
      {{- $_ = set $flags (get $listenFlags $name) (print $v.listenAddress ":" $port.number) }}
    {{- end }}
  {{- end }}
  {{- if $v.tls.enabled }}
    {{- $_ = set $files "tls-cert-file" (list (include "runprint.tlsSecret" $) "tls.crt") }}
    {{- $_ = set $files "tls-key-file" (list (include "runprint.tlsSecret" $) "tls.key") }}
    {{- $_ = set $files "tls-client-ca-file" (list $v.tls.clientCa.existingSecret $v.tls.clientCa.key) }}
  {{- else }}
    {{- $plaintext = true }}
  {{- end }}
{{- end }}

{{- if $is.trial }}
  {{- $_ := set $flags "data-dir" "/var/lib/runprint" }}
{{- else if not $is.test }}
  {{- with $v.database }}
    {{- $url := dict "secretKeyRef" (dict "name" .existingSecret "key" .key) }}
    {{- $env = list (dict "name" "RUNPRINT_DATABASE" "valueFrom" $url) (dict "name" "PGSSLMODE" "value" .sslMode) }}
    {{- $_ := set $files "database-ca" (list .ca.existingSecret .ca.key "PGSSLROOTCERT") }}
    {{- $_ = set $files "database-cert" (list .clientCertificate.existingSecret .clientCertificate.certKey "PGSSLCERT") }}
    {{- $_ = set $files "database-key" (list .clientCertificate.existingSecret .clientCertificate.keyKey "PGSSLKEY") }}
    {{- $plaintext = or $plaintext (eq .sslMode "disable") }}
  {{- end }}
  {{- with and (not $is.api) $v.kafka }}
    {{- $_ := merge $flags (dict "kafka-brokers" (join "," .brokers) "kafka-prefix" .prefix "kafka-partitions" .partitions "kafka-tls" .tls) }}
    {{- $_ = set $files "kafka-ca-file" (list .ca.existingSecret .ca.key) }}
    {{- $_ = set $files "kafka-cert-file" (list .clientCertificate.existingSecret .clientCertificate.certKey) }}
    {{- $_ = set $files "kafka-key-file" (list .clientCertificate.existingSecret .clientCertificate.keyKey) }}
    {{- if .sasl.username }}
      {{- $_ = merge $flags (dict "kafka-username" .sasl.username "kafka-sasl-mechanism" .sasl.mechanism) }}
      {{- $_ = set $files "kafka-password-file" (list .sasl.existingSecret .sasl.key) }}
    {{- end }}
    {{- $plaintext = or $plaintext (not .tls) }}
  {{- end }}
{{- end }}

{{- if or $is.trial $is.ingest }}
  {{- $_ := set $files "agent-token-file" (list (include "runprint.tokenSecret" $) $v.agentToken.key) }}
{{- end }}

{{- if or $is.trial $is.commenter $is.api $is.test }}
  {{- $_ := set $flags "public-url" (include "runprint.publicUrl" $) }}
  {{- with $v.github }}
    {{- $_ = merge $flags (dict "github-url" .url "github-api-url" .apiUrl) }}
    {{- $_ = set $files "github-ca-file" (list .ca.existingSecret .ca.key) }}
    {{- if or $v.commenter.enabled (not $is.trial) }}
      {{- if .appId }}
        {{- $_ = set $flags "github-app-id" (int64 .appId) }}
        {{- $_ = set $files "github-app-key-file" (list .existingSecret "app-key.pem") }}
      {{- else }}
        {{- $_ = set $files "github-token-file" (list .existingSecret "token") }}
      {{- end }}
      {{- if not $is.api }}
        {{- if .webhooks }}{{ $_ = set $files "webhook-secret-file" (list .existingSecret "webhook-secret") }}{{ end }}
        {{- $_ = set $flags "check-run" .checkRun }}
      {{- end }}
    {{- end }}
    {{- if and .clientId (or $is.trial $is.api) }}
      {{- $_ = set $flags "github-client-id" .clientId }}
      {{- $_ = set $files "github-client-secret-file" (list .existingSecret "client-secret") }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if or $is.trial $is.commenter }}
  {{- $_ := merge $flags (dict "alert-webhook-url" $v.alerts.webhook.url "otlp-url" $v.otlp.url) }}
  {{- $_ = set $files "alert-webhook-secret-file" (list $v.alerts.webhook.existingSecret $v.alerts.webhook.key) }}
  {{- $_ = set $files "alert-slack-url-file" (list $v.alerts.slack.existingSecret $v.alerts.slack.key) }}
  {{- $_ = set $files "otlp-headers-file" (list $v.otlp.headers.existingSecret $v.otlp.headers.key) }}
  {{- $plaintext = or $plaintext (hasPrefix "http://" $v.otlp.url) }}
{{- end }}

{{- $_ := set $flags "allow-plaintext" $plaintext }}
{{- $_ = merge .into (dict "flags" $flags "files" $files "env" $env) }}
{{- end }}

{{/* How an agent reaches ingest. Takes (dict "root" $ "into" DICT). */}}
{{- define "runprint.uplinkSettings" -}}
{{- $ := .root }}{{ $v := $.Values }}
{{- $own := print (ternary "https://" "http://" $v.tls.enabled) (include "runprint.ingestHost" $) ":7410" }}
{{- $url := $v.agent.ingestUrl | default $own }}
{{- $files := dict "ca-file" (list $v.agent.ca.existingSecret $v.agent.ca.key) }}
{{- if and (eq $url $own) (ne $v.mode "agent") $v.tls.enabled $v.tls.caKey (not $v.agent.ca.existingSecret) }}
  {{- $_ := set $files "ca-file" (list (include "runprint.tlsSecret" $) $v.tls.caKey) }}
{{- end }}
{{- with $v.agent.clientCertificate }}
  {{- $_ := set $files "client-cert-file" (list .existingSecret .certKey) }}
  {{- $_ = set $files "client-key-file" (list .existingSecret .keyKey) }}
{{- end }}
{{- $_ := set $files "token-file" (list (include "runprint.tokenSecret" $) $v.agentToken.key) }}
{{- $env := list
  (dict "name" "RUNPRINT_NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")))
  (dict "name" "RUNPRINT_NAME" "value" (print $v.agent.namePrefix "$(RUNPRINT_NODE_NAME)")) }}
{{- $_ = merge .into (dict "flags" (dict "ingest" $url "allow-plaintext" (hasPrefix "http://" $url)) "files" $files "env" $env) }}
{{- end }}

{{/* A container's `env`, from such a dict. What is empty is left to the program's default. */}}
{{- define "runprint.env" -}}
- {name: RUNPRINT_CONFIG, value: /etc/runprint/settings.toml}
{{- range $flag, $value := .flags }}{{ if $value }}
- {name: RUNPRINT_{{ upper $flag | replace "-" "_" }}, value: {{ quote $value }}}
{{- end }}{{ end }}
{{- range $flag, $source := .files }}{{ if first $source }}
- {name: {{ slice $source 2 | first | default (print "RUNPRINT_" (upper $flag | replace "-" "_")) }}, value: /etc/runprint/{{ $flag }}}
{{- end }}{{ end }}
{{- with .env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/*
The sources of the volume at /etc/runprint. `settings` travel in an annotation of the pod, so that a change
rolls it and the migration has them before any ConfigMap exists.
*/}}
{{- define "runprint.files" -}}
- downwardAPI:
    items:
      - path: settings.toml
        fieldRef: {fieldPath: "metadata.annotations['runprint/settings']"}
{{- range $flag, $source := .files }}{{ if first $source }}
- secret:
    name: {{ first $source | quote }}
    items: [{key: {{ index $source 1 | quote }}, path: {{ $flag }}}]
{{- end }}{{ end }}
{{- end }}

{{/* Strings, numbers, booleans and lists of them are written in TOML as they are in JSON. */}}
{{- define "runprint.toml" -}}
{{- range $flag, $value := . }}{{ if not (kindIs "invalid" $value) }}{{ $flag }} = {{ toJson $value }}
{{ end }}{{ end }}
{{- end }}
