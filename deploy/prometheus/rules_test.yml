# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 5m
tests:
  - name: figures are ratios of sums, and an idle model has none
    interval: 1m
    input_series:
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="m",instance="a"}'
        values: 0+60x20
      - series: 'vllm:spec_decode_num_accepted_tokens_total{job="vllm",model_name="m",instance="a"}'
        values: 0+120x20
      - series: 'vllm:spec_decode_num_accepted_tokens_per_pos_total{job="vllm",model_name="m",instance="a",position="0"}'
        values: 0+45x20
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="m",instance="a"}'
        values: 0+120x20
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="m",instance="b"}'
        values: 0+180x20
      - series: 'vllm:spec_decode_num_accepted_tokens_total{job="vllm",model_name="m",instance="b"}'
        values: 0+180x20
      - series: 'vllm:spec_decode_num_accepted_tokens_per_pos_total{job="vllm",model_name="m",instance="b",position="0"}'
        values: 0+135x20
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="m",instance="b"}'
        values: 0+360x20
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="idle",instance="c"}'
        values: 0+0x20
      - series: 'vllm:spec_decode_num_accepted_tokens_total{job="vllm",model_name="idle",instance="c"}'
        values: 0+0x20
      - series: 'vllm:spec_decode_num_accepted_tokens_per_pos_total{job="vllm",model_name="idle",instance="c",position="0"}'
        values: 0+0x20
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="idle",instance="c"}'
        values: 0+0x20
    promql_expr_test:
      - expr: job_model:spec_tau:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - labels: 'job_model:spec_tau:ratio_rate5m{job="vllm",model_name="m"}'
            value: 2.25
      - expr: job_model:spec_draft_coverage:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - labels: 'job_model:spec_draft_coverage:ratio_rate5m{job="vllm",model_name="m"}'
            value: 0.5
      - expr: job_model_position:spec_accepted:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - labels: 'job_model_position:spec_accepted:ratio_rate5m{job="vllm",model_name="m",position="0"}'
            value: 0.75

  - name: acceptance fell after a week, but not on a steady or a quiet model
    interval: 10m
    input_series:
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="fell",instance="fell"}'
        values: 0+6000x1050
      - series: 'vllm:time_to_first_token_seconds_count{job="vllm",model_name="fell",instance="fell"}'
        values: 0+60x1050
      - series: 'vllm:generation_tokens_total{job="vllm",model_name="fell",instance="fell"}'
        values: 0+18060x1019 18421200+12060x30
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="steady",instance="steady"}'
        values: 0+6000x1050
      - series: 'vllm:time_to_first_token_seconds_count{job="vllm",model_name="steady",instance="steady"}'
        values: 0+60x1050
      - series: 'vllm:generation_tokens_total{job="vllm",model_name="steady",instance="steady"}'
        values: 0+18060x1019 18421200+17460x30
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="quiet",instance="quiet"}'
        values: 0+60x1050
      - series: 'vllm:time_to_first_token_seconds_count{job="vllm",model_name="quiet",instance="quiet"}'
        values: 0+60x1050
      - series: 'vllm:generation_tokens_total{job="vllm",model_name="quiet",instance="quiet"}'
        values: 0+240x1019 244800+120x30
    alert_rule_test:
      - eval_time: 170h
        alertname: SpeculationAcceptanceFell
        exp_alerts: []
      - eval_time: 174h
        alertname: SpeculationAcceptanceFell
        exp_alerts:
          - exp_labels: {severity: warning, job: vllm, model_name: fell}
            exp_annotations:
              summary: A step of fell gives 66.67% of the tokens that it gave a week ago.
              description: The traffic or the server changed. Run speceval gate, whose prompts are fixed, to tell which.

  - name: drafts stop or vanish, but not on an idle replica or a model that never had them
    interval: 1m
    input_series:
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="m",instance="flat"}'
        values: 0+600x90
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="m",instance="flat"}'
        values: 0+600x30 18000x60
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="m",instance="gone"}'
        values: 0+600x90
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="m",instance="gone"}'
        values: 0+600x30 stale
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="m",instance="fine"}'
        values: 0+600x90
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="m",instance="fine"}'
        values: 0+600x90
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="m",instance="idle"}'
        values: 0+600x30 18000x60
      - series: 'vllm:spec_decode_num_drafts_total{job="vllm",model_name="m",instance="idle"}'
        values: 0+600x30 18000x60
      - series: 'vllm:inter_token_latency_seconds_count{job="vllm",model_name="plain",instance="never"}'
        values: 0+600x90
    alert_rule_test:
      - eval_time: 30m
        alertname: SpeculationStopped
        exp_alerts: []
      - eval_time: 60m
        alertname: SpeculationStopped
        exp_alerts:
          - exp_labels: {severity: warning, job: vllm, model_name: m, instance: flat}
            exp_annotations:
              summary: flat decodes m without drafts.
              description: The model had drafts within the last week. Check this replica's --speculative-config.
          - exp_labels: {severity: warning, job: vllm, model_name: m, instance: gone}
            exp_annotations:
              summary: gone decodes m without drafts.
              description: The model had drafts within the last week. Check this replica's --speculative-config.

  - name: nightly results
    interval: 5m
    input_series:
      - series: 'speceval_last_complete_run_timestamp_seconds{model="late",schedule="nightly"}'
        values: 0x340
      - series: 'speceval_last_run_complete{model="late",schedule="nightly"}'
        values: 1x340
      - series: 'speceval_gate_verdict{model="late",schedule="nightly",verdict="regression"}'
        values: 1x340
      - series: 'speceval_last_complete_run_timestamp_seconds{model="on-time",schedule="nightly",model_root="old"}'
        values: 0x340
      - series: 'speceval_last_run_complete{model="on-time",schedule="nightly",model_root="old"}'
        values: 1x340
      - series: 'speceval_last_complete_run_timestamp_seconds{model="on-time",schedule="nightly",model_root="new"}'
        values: _x288 86400x52
      - series: 'speceval_gate_verdict{model="on-time",schedule="nightly",model_root="old",verdict="regression"}'
        values: 0x340
      - series: 'speceval_last_run_complete{model="never",schedule="nightly"}'
        values: 0x340
      - series: 'speceval_last_complete_run_timestamp_seconds{model="by-hand"}'
        values: 0x340
      - series: 'speceval_last_run_complete{model="by-hand"}'
        values: 1x340
    alert_rule_test:
      - eval_time: 25h
        alertname: SpecevalNightlyMissing
        exp_alerts:
          - exp_labels: {severity: warning, schedule: nightly, model: never}
            exp_annotations:
              summary: No nightly speceval run of never has completed in 26 hours.
              description: Read the job's log. If the check was retired, delete its group from the Pushgateway.
      - eval_time: 27h
        alertname: SpecevalNightlyMissing
        exp_alerts:
          - exp_labels: {severity: warning, schedule: nightly, model: late}
            exp_annotations:
              summary: No nightly speceval run of late has completed in 26 hours.
              description: Read the job's log. If the check was retired, delete its group from the Pushgateway.
          - exp_labels: {severity: warning, schedule: nightly, model: never}
            exp_annotations:
              summary: No nightly speceval run of never has completed in 26 hours.
              description: Read the job's log. If the check was retired, delete its group from the Pushgateway.
      - eval_time: 1h
        alertname: SpecevalGateRegression
        exp_alerts:
          - exp_labels: {severity: warning, schedule: nightly, model: late, verdict: regression}
            exp_annotations:
              summary: The nightly gate found a regression in late.
              description: Run speceval compare on the baseline and the night's result file.
      - eval_time: 27h
        alertname: SpecevalGateRegression
        exp_alerts: []

  - name: nothing reports
    interval: 5m
    alert_rule_test:
      - eval_time: 1h
        alertname: SpecevalNightlyMissing
        exp_alerts:
          - exp_labels: {severity: warning, schedule: nightly}
            exp_annotations:
              summary: No nightly speceval run has completed in 26 hours.
              description: Read the job's log. If the check was retired, delete its group from the Pushgateway.

  - name: corrupt output
    interval: 1m
    input_series:
      - series: 'speceval_output_check{model="bad",verdict="corrupt"}'
        values: 1x10
      - series: 'speceval_output_check{model="good",verdict="corrupt"}'
        values: 0x10
      - series: 'speceval_last_complete_run_timestamp_seconds{model="bad"}'
        values: 0x10
      - series: 'speceval_last_complete_run_timestamp_seconds{model="good"}'
        values: 0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: SpecevalCorruptOutput
        exp_alerts:
          - exp_labels: {severity: critical, model: bad, verdict: corrupt}
            exp_annotations:
              summary: The output of bad is not the model's own.
              description: Run speceval verify on the server, and turn speculation off until it passes.
