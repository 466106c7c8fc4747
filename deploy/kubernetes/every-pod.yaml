# What the Deployments and the Job share. Each has one container, named stepwell.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # A Service would set variables such as FLOWER_PORT, which are settings here.
      enableServiceLinks: false
      # As process 1, Python would ignore a SIGTERM that comes while it starts.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
      containers:
        - name: stepwell
          image: stepwell-app
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: app, optional: true } # your app's own
          env:
            - name: STEPWELL_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: stepwell, key: database-url }
            - name: STEPWELL_BROKER_URL
              valueFrom:
                secretKeyRef: { name: stepwell, key: broker-url }
            - name: STEPWELL_SECRET_KEY
              valueFrom:
                secretKeyRef: { name: stepwell, key: secret-key }
            - name: STEPWELL_OLD_SECRET_KEYS # during a rotation
              valueFrom:
                secretKeyRef: { name: stepwell, key: old-secret-keys, optional: true }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
