# One reduction, on a cluster that lives as long as it does. The image holds the source in /project.
#
#   kubectl apply -f deploy/kuberay/rayjob.yaml
#   kubectl logs --follow job/carve    # Ends with REPRO.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: carve
spec:
  entrypoint: carve /project --address auto -j 64 --time-budget 2h --stdout -- make test
  activeDeadlineSeconds: 9000
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # The coordinator runs here, and no command does.
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: registry.example.com/my-project:latest  # Starts with `FROM carve`.
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
    workerGroupSpecs:
      - groupName: probes
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        template:
          spec:
            restartPolicy: Never
            automountServiceAccountToken: false  # Commands run here.
            containers:
              - name: worker
                image: registry.example.com/my-project:latest
                resources:
                  requests: {cpu: "8", memory: 16Gi, ephemeral-storage: 20Gi}
                  limits: {cpu: "8", memory: 16Gi}
