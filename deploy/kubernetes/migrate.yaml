# A Job cannot be changed, so delete the last one before you apply a new image.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: migrate }
    spec:
      restartPolicy: Never
      containers:
        - name: stepwell
          args: [sh, -c, stepwell migrate && stepwell sync flows --publish]
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 512Mi }
