# By the visits that are ready in the database. One message names up to 32 of them and others name
# none any more, so the length of the broker's queue would mislead.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  minReplicaCount: 2 # never 0: the workers fire the timers and serve this metric
  maxReplicaCount: 10 # mind the database's max_connections
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: # slowly, as workers that just keep up have no backlog either
          stabilizationWindowSeconds: 600
          policies:
            - { type: Pods, value: 1, periodSeconds: 120 }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Every worker reports the whole fleet's number, hence max.
        query: max(stepwell_backlog{queue="stepwell"})
        threshold: "50" # waiting visits for each pod
        ignoreNullValues: "false" # no data is not an empty backlog
