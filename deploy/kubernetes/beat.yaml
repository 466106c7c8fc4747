apiVersion: apps/v1
kind: Deployment
metadata:
  name: beat
spec:
  replicas: 2 # the second is a spare; in a joined app it would repeat the app's own entries
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector: &selector
    matchLabels: &labels
      app.kubernetes.io/name: stepwell
      app.kubernetes.io/component: beat
  template:
    metadata:
      labels: *labels
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: *selector
      containers:
        - name: stepwell
          args: [stepwell, beat]
          env:
            - { name: STEPWELL_PROBE_HOST, value: 0.0.0.0 }
            - { name: STEPWELL_PROBE_PORT, value: "9465" }
          ports:
            - { name: probes, containerPort: 9465 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 512Mi }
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
  name: beat
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: beat }
