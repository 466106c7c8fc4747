# Nothing may reach stepwell's pods but what the second and third policies let in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: stepwell }
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: web
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: web }
  ingress:
    - ports: [{ port: http }]
---
# The metrics port has no login.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: stepwell, app.kubernetes.io/component: worker }
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: metrics }]
