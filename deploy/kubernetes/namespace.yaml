apiVersion: v1
kind: Namespace
metadata:
  name: stepwell
  labels:
    pod-security.kubernetes.io/enforce: restricted
