apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector: &selector
    matchLabels: &labels
      app.kubernetes.io/name: stepwell
      app.kubernetes.io/component: web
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
          args: [stepwell, serve, --host=0.0.0.0, --port=8000, --no-link]
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 512Mi }
          lifecycle:
            preStop: # serves on until the Service has dropped the pod
              exec: { command: [sleep, "5"] }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: web }
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: web }
  ports:
    - { name: http, port: 8000, targetPort: http }
