# Rules for vLLM's counters and for speceval's results. Add this file to rule_files.
groups:
  - name: speculation-recording
    rules:
      - record: instance_model:decode_steps:rate5m
        expr: sum by (job, instance, model_name) (rate(vllm:inter_token_latency_seconds_count[5m]))
      - record: instance_model:spec_drafts:rate5m
        expr: sum by (job, instance, model_name) (rate(vllm:spec_decode_num_drafts_total[5m]))
      - record: instance_model:spec_accepted_tokens:rate5m
        expr: sum by (job, instance, model_name) (rate(vllm:spec_decode_num_accepted_tokens_total[5m]))
      - record: job_model:decode_steps:rate5m
        expr: sum without (instance) (instance_model:decode_steps:rate5m)
      - record: job_model:spec_drafts:rate5m
        expr: sum without (instance) (instance_model:spec_drafts:rate5m)
      - record: job_model:spec_accepted_tokens:rate5m
        expr: sum without (instance) (instance_model:spec_accepted_tokens:rate5m)
      # Each "> 0" makes an idle model's figure absent instead of NaN.
      - record: job_model:spec_tau:ratio_rate5m
        expr: 1 + job_model:spec_accepted_tokens:rate5m / (job_model:spec_drafts:rate5m > 0)
      - record: job_model:spec_draft_coverage:ratio_rate5m
        expr: job_model:spec_drafts:rate5m / (job_model:decode_steps:rate5m > 0)
      - record: job_model_position:spec_accepted:ratio_rate5m
        expr: |
          sum by (job, model_name, position) (rate(vllm:spec_decode_num_accepted_tokens_per_pos_total[5m]))
          / ignoring (position) group_left () (job_model:spec_drafts:rate5m > 0)
      # Unlike tau, this falls when fewer steps get a draft. An hour with under 3,600 steps has no value.
      - record: job_model:tokens_per_step:ratio_rate1h
        expr: |
          (
            sum by (job, model_name) (rate(vllm:generation_tokens_total[1h]))
            - sum by (job, model_name) (rate(vllm:time_to_first_token_seconds_count[1h]))
          ) / (sum by (job, model_name) (rate(vllm:inter_token_latency_seconds_count[1h])) >= 1)

  - name: speculation-alerts
    rules:
      - alert: SpeculationAcceptanceFell
        expr: job_model:tokens_per_step:ratio_rate1h / job_model:tokens_per_step:ratio_rate1h offset 1w < 0.9
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A step of {{ $labels.model_name }} gives {{ $value | humanizePercentage }} of the tokens that it gave a week ago.
          description: The traffic or the server changed. Run speceval gate, whose prompts are fixed, to tell which.

      # "unless" also catches a replica that came back without the counters.
      - alert: SpeculationStopped
        expr: |
          (instance_model:decode_steps:rate5m >= 1 unless instance_model:spec_drafts:rate5m > 0)
          and on (job, model_name) max_over_time(job_model:spec_drafts:rate5m[1w]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} decodes {{ $labels.model_name }} without drafts.'
          description: The model had drafts within the last week. Check this replica's --speculative-config.

  # These look only at results made with --label schedule=nightly, so a single run by hand is never missed.
  - name: speceval-alerts
    rules:
      # Three cases: the last complete run is old, no run has ever completed, or nothing reports at all.
      - alert: SpecevalNightlyMissing
        expr: |
          time() - max without (model_root, draft_model) (speceval_last_complete_run_timestamp_seconds{schedule="nightly"}) > 26 * 3600
          or (
            max without (model_root, draft_model) (speceval_last_run_complete{schedule="nightly"}) == 0
            unless max without (model_root, draft_model) (speceval_last_complete_run_timestamp_seconds)
          )
          or absent(speceval_last_run_complete{schedule="nightly"})
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: No nightly speceval run {{ with $labels.model }}of {{ . }} {{ end }}has completed in 26 hours.
          description: Read the job's log. If the check was retired, delete its group from the Pushgateway.

      - alert: SpecevalGateRegression
        expr: |
          speceval_gate_verdict{schedule="nightly", verdict="regression"} == 1
          and ignoring (verdict) time() - speceval_last_complete_run_timestamp_seconds < 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: The nightly gate found a regression in {{ $labels.model }}.
          description: Run speceval compare on the baseline and the night's result file.

      - alert: SpecevalCorruptOutput
        expr: |
          speceval_output_check{verdict="corrupt"} == 1
          and ignoring (verdict) time() - speceval_last_complete_run_timestamp_seconds < 26 * 3600
        labels:
          severity: critical
        annotations:
          summary: The output of {{ $labels.model }} is not the model's own.
          description: Run speceval verify on the server, and turn speculation off until it passes.
