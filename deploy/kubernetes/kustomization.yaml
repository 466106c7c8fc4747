# Bring your own PostgreSQL and Redis, and make the Secret first. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stepwell

images:
  - name: stepwell-app
    newName: my-app
    newTag: 1.0.0

configMapGenerator:
  - name: settings
    literals:
      - STEPWELL_APP=workflow_app:wf
      - STEPWELL_PUBLIC_URL=http://localhost:8000
      # The worker's terminationGracePeriodSeconds must be longer.
      - STEPWELL_STEP_TIMEOUT=600
      - STEPWELL_THREADS=20 # 1 if your steps are not thread-safe

resources:
  - namespace.yaml
  - migrate.yaml
  - worker.yaml
  - beat.yaml
  - web.yaml
  - flower.yaml
  - network.yaml

components:
  - autoscaling # needs KEDA; without it, remove this and give the workers `replicas`

patches:
  - path: every-pod.yaml
    target: { kind: Deployment|Job }
