# Example alert rules for divvy. Add this file to `rule_files` in prometheus.yml, and fit the
# thresholds to your jobs. The first rule expects the scrape job to be named "divvy".
groups:
  - name: divvy
    rules:
      - alert: DivvyDown
        expr: up{job="divvy"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: DivvyGroupUnserved
        expr: divvy_group_backlog_messages > 0 and divvy_group_serving_members == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.group }} {{ $labels.filter }} has jobs and no member to take them."

      - alert: DivvyGroupEndedWithJobs
        expr: increase(divvy_groups_ended_with_jobs_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: >-
            A group on {{ $labels.instance }} had no member for all of its linger. It collects no
            more, and its jobs are dead letters.

      - alert: DivvyGroupBehind
        expr: divvy_group_oldest_message_age_seconds > 300 and divvy_group_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            A job of {{ $labels.group }} {{ $labels.filter }} has waited
            {{ $value | humanizeDuration }}.

      - alert: DivvyBacklogGrowing
        expr: divvy_group_backlog_messages > 1000 and deriv(divvy_group_backlog_messages[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} {{ $labels.filter }} gets jobs faster than it does them."

      - alert: DivvyDeadLetters
        expr: divvy_group_dead_letter_messages > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} {{ $labels.filter }} has {{ $value }} dead letters."

      - alert: DivvyPublishesRefused
        expr: increase(divvy_publishes_refused_total{cause="full"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no room for some publishes."

      - alert: DivvyMessagesDropped
        expr: increase(divvy_messages_dropped_total{cause!="expired"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is dropping messages: {{ $labels.cause }}."

      - alert: DivvyStorageFilling
        expr: divvy_storage_size_bytes / divvy_storage_max_size_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its storage."

      - alert: DivvyStorageFull
        expr: divvy_storage_full == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no room for messages that must be stored."

      - alert: DivvySlowDisk
        expr: rate(divvy_storage_sync_seconds_total[5m]) / rate(divvy_storage_syncs_total[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A sync on {{ $labels.instance }} takes {{ $value | humanizeDuration }}."

      - alert: DivvyReloadRefused
        expr: divvy_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its new settings, and runs with the old ones."

      - alert: DivvyBridgeDown
        expr: divvy_bridge_connected == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The bridge {{ $labels.bridge }} of {{ $labels.instance }} is not connected."

      - alert: DivvyGroupsWithoutMetrics
        expr: divvy_groups_omitted > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "The group alerts do not cover {{ $value }} groups of {{ $labels.instance }}."

  # These expect one cluster to a scrape job, and every node to be scraped.
  - name: divvy-cluster
    rules:
      - alert: DivvyClusterNoLeader
        expr: sum by (job) (divvy_cluster_leader) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No node of {{ $labels.job }} leads, so no client is served."

      - alert: DivvyClusterNoStandby
        expr: divvy_cluster_ready_standbys == 0 and divvy_cluster_leader == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No standby could take over from {{ $labels.instance }}."

      - alert: DivvyClusterReplicaDown
        expr: divvy_cluster_stream_current_replicas < divvy_cluster_stream_replicas and divvy_cluster_leader == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Only {{ $value }} NATS servers of {{ $labels.job }} hold new records."

      - alert: DivvyClusterProblem
        expr: divvy_cluster_problem == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has trouble with NATS. `divvy cluster` there says what."

      - alert: DivvyClusterStandbyBehind
        expr: divvy_cluster_lag_records > 5000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} records behind the leader."

      - alert: DivvyClusterLeadUnsteady
        expr: sum by (job) (increase(divvy_cluster_elections_total[15m])) > 4
        labels: { severity: warning }
        annotations:
          summary: "The lead of {{ $labels.job }} keeps moving. cluster.election_timeout may be too short."

      - alert: DivvyClusterStreamDamaged
        expr: increase(divvy_cluster_gaps_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} found a hole in the stream. Check the disks of the NATS servers."

      - alert: DivvyClusterConfigurationsDiffer
        expr: divvy_cluster_differing_nodes > 0 and divvy_cluster_leader == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "After a failover, {{ $labels.job }} would run with other settings."
