apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector: &selector
    matchLabels: &labels
      app.kubernetes.io/name: stepwell
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than any step's timeout, so that SIGTERM lets every running step end.
      terminationGracePeriodSeconds: 630
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: *selector
      containers:
        - name: stepwell
          # Celery's default is a process for each of the node's cores.
          args: [stepwell, worker, --concurrency=2]
          env:
            - { name: STEPWELL_PROBE_HOST, value: 0.0.0.0 }
            - { name: STEPWELL_PROBE_PORT, value: "9465" }
            - { name: STEPWELL_METRICS_HOST, value: 0.0.0.0 }
            - { name: STEPWELL_METRICS_PORT, value: "9464" }
          ports:
            - { name: metrics, containerPort: 9464 }
            - { name: probes, containerPort: 9465 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            timeoutSeconds: 10
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: worker }
