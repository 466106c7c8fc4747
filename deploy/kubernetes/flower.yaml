# It has no Service. Reach it with: kubectl -n stepwell port-forward deployment/flower 5555
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flower
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stepwell
      app.kubernetes.io/component: flower
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: stepwell
          args: [stepwell, flower, --address=0.0.0.0, --port=5555]
          env:
            - name: FLOWER_BASIC_AUTH
              valueFrom:
                secretKeyRef: { name: stepwell, key: flower-login }
          ports:
            - { name: http, containerPort: 5555 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          startupProbe:
            httpGet: { path: /healthcheck, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthcheck, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /healthcheck, port: http }
            timeoutSeconds: 10
